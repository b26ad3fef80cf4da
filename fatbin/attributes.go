package fatbin

// The numbers of the .nv.info attributes, with the names that `cuobjdump -elf` prints for them.
const (
	attrMaxThreads      = 0x05 // EIATTR_MAX_THREADS
	attrRequiredThreads = 0x10 // EIATTR_REQNTID
	attrFrameSize       = 0x11 // EIATTR_FRAME_SIZE
	attrMinStackSize    = 0x12 // EIATTR_MIN_STACK_SIZE
	attrRegisters       = 0x2f // EIATTR_REGCOUNT
	attrAPIVersion      = 0x37 // EIATTR_CUDA_API_VERSION
	attrBarriers        = 0x4c // EIATTR_NUM_BARRIERS
	attrAnnotations     = 0x55 // EIATTR_ANNOTATIONS

	compatAccelerator = 0x09 // EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET, in .nv.compat
)

// formatSized marks a record whose last two bytes are the length of a value that follows.
// In the others they are the value.
const formatSized = 4

// eachAttribute visits the records of a .nv.info or .nv.compat section. A value has at least two bytes.
func eachAttribute(section []byte, visit func(attribute byte, value []byte)) error {
	for len(section) >= 4 {
		attribute, value, size := section[1], section[2:4], 4
		if section[0] == formatSized {
			if size += int(le.Uint16(value)); size > len(section) {
				return corrupt("attribute %#x runs past the end of its section", attribute)
			}
			value = section[4:size]
		}
		if len(value) >= 2 {
			visit(attribute, value)
		}
		section = section[size:]
	}
	return nil
}

// arch is a cubin's architecture. The "f" suffix is recorded only in a fatbin.
func (f *elfFile) arch() (Arch, error) {
	const firstNewABI, oldAccelerator, newAccelerator, firstSpecific = 8, 0x800, 0x8, 90
	number, specific := f.flags&0xff, f.flags&oldAccelerator != 0
	if f.abi >= firstNewABI {
		number, specific = f.flags>>8&0xff, f.flags&newAccelerator != 0
	}
	for index := range f.count() {
		if !hasPrefix(f.name(f.section(index)), ".nv.compat\x00") {
			continue
		}
		section, err := f.contents(index)
		if err == nil {
			err = eachAttribute(section, func(attribute byte, value []byte) {
				specific = specific || attribute == compatAccelerator && value[0] != 0
			})
		}
		if err != nil {
			return Arch{}, err
		}
		break
	}
	if specific && number >= firstSpecific { // before it, the flag meant something else
		return Arch{int(number), "a"}, nil
	}
	return Arch{Number: int(number)}, nil
}
