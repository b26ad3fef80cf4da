package fatbin

import "slices"

// kernelCode is what the figures of a kernel are worked out from.
type kernelCode struct {
	// text is the kernel's own instructions, at the start of its section.
	text, section []byte
	// toolkit is ten times the version of the ptxas that made it.
	toolkit int
	// marks has a kind and an offset for each annotated instruction.
	marks []byte
	// counted has the symbols of the shared variables already added up.
	counted map[uint32]bool
}

const (
	// firstAnnotating is the first ptxas known to mark each spill and refill instruction.
	firstAnnotating = 126
	annotationSpill = 1
	markSize        = 8

	// From Volta on an instruction has 128 bits: an opcode in bits 0-11,
	// and for a load or store its width in bits 73-75.
	firstWideArch   = 70
	instructionSize = 16
	opStoreLocal    = 0x387
	opLoadLocal     = 0x983
)

var accessWidths = [8]int64{1, 1, 2, 2, 4, 8, 16, 0}

// localAccess says what an instruction moves to or from local memory. Both are 0 for any other.
func localAccess(instruction []byte) (stored, loaded int64) {
	switch width := accessWidths[instruction[9]>>1&7]; le.Uint16(instruction) & 0xfff {
	case opStoreLocal:
		return width, 0
	case opLoadLocal:
		return 0, width
	}
	return 0, 0
}

// spills adds up the bytes that the marked instructions move. Whatever is
// not recognised makes both figures Unknown, so that they are never wrong.
func (c *kernelCode) spills(frame int64, arch Arch) (stores, loads int64) {
	switch unmarked := len(c.marks) == 0; {
	case unmarked && frame == 0:
		return 0, 0
	case unmarked && c.toolkit < firstAnnotating, arch.Number < firstWideArch, c.marksMayBeCut():
		return Unknown, Unknown
	}
	for mark := range slices.Chunk(c.marks, markSize) {
		if len(mark) < markSize || le.Uint32(mark) != annotationSpill {
			return Unknown, Unknown
		}
		offset := uint64(le.Uint32(mark[4:]))
		if offset+instructionSize > uint64(len(c.text)) {
			continue // in a callee, which ptxas counts apart
		}
		stored, loaded := localAccess(c.text[offset:])
		if stored+loaded == 0 {
			return Unknown, Unknown
		}
		stores, loads = stores+stored, loads+loaded
	}
	return stores, loads
}

// marksMayBeCut is true of a kernel with so many local accesses that the
// 16-bit length of its marks may have wrapped around, dropping most of them.
func (c *kernelCode) marksMayBeCut() bool {
	const wrapsAt = 1 << 16 / markSize
	if len(c.section) < wrapsAt*instructionSize {
		return false
	}
	accesses := 0
	for rest := c.section; len(rest) >= instructionSize; rest = rest[instructionSize:] {
		if stored, loaded := localAccess(rest); stored+loaded > 0 {
			accesses++
		}
	}
	return accesses >= wrapsAt
}
