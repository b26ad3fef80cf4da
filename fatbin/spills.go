package fatbin

// kernelCode is what the figures of a kernel are worked out from.
type kernelCode struct {
	// text is the kernel's own instructions.
	text []byte
	// toolkit is ten times the version of the ptxas that made it.
	toolkit     int
	annotations [][]byte
	// counted has the symbols of the shared variables already added up.
	counted map[uint32]bool
}

const (
	// firstAnnotating is the first ptxas that marks each spill and refill instruction.
	firstAnnotating = 129
	annotationSpill = 1

	// From Volta on an instruction has 128 bits: an opcode in bits 0-11,
	// and for a load or store its width in bits 73-75.
	firstWideArch   = 70
	instructionSize = 16
	opStoreLocal    = 0x387
	opLoadLocal     = 0x983
)

var accessWidths = [8]int64{1, 1, 2, 2, 4, 8, 16, 0}

// spills adds up the bytes that the marked instructions move. Whatever is
// not recognised makes both figures Unknown, so that they are never wrong.
func (c *kernelCode) spills(frame int64, arch Arch) (stores, loads int64) {
	if len(c.annotations) == 0 && (frame == 0 || c.toolkit >= firstAnnotating) {
		return 0, 0
	}
	if len(c.annotations) == 0 || arch.Number < firstWideArch {
		return Unknown, Unknown
	}
	for _, marks := range c.annotations {
		for ; len(marks) > 0; marks = marks[8:] {
			if len(marks) < 8 || le.Uint32(marks) != annotationSpill {
				return Unknown, Unknown
			}
			offset := uint64(le.Uint32(marks[4:]))
			if offset+instructionSize > uint64(len(c.text)) {
				continue // in a callee, which ptxas counts apart
			}
			instruction := c.text[offset:]
			switch opcode, width := le.Uint16(instruction)&0xfff, accessWidths[instruction[9]>>1&7]; {
			case opcode == opStoreLocal && width > 0:
				stores += width
			case opcode == opLoadLocal && width > 0:
				loads += width
			default:
				return Unknown, Unknown
			}
		}
	}
	return stores, loads
}
