package fatbin

import (
	"fmt"
	"math"
	"slices"
)

// Unknown stands for a figure that a cubin does not settle.
const Unknown = -1

// ConstantBanks is the number of banks of constant memory.
const ConstantBanks = 18

// Cubin is the resource usage of the machine code of one module.
type Cubin struct {
	Arch Arch
	// Relocatable code has yet to be device-linked, which adds what its callees use.
	Relocatable bool
	// Global is the bytes of the module's __device__ variables.
	Global int64
	// Constant is the bytes in each bank that all kernels share. Bank 3 holds __constant__ variables.
	Constant [ConstantBanks]int64
	Kernels  []Kernel
}

// Kernel is one __global__ function. Sizes are in bytes.
type Kernel struct {
	// Name is the mangled name.
	Name      string
	Registers int64
	// Frame is the kernel's own stack frame. Stack includes its callees' once they are linked,
	// and is Unknown where recursion or a function pointer leaves it open.
	Frame, Stack int64
	// SpillStores and SpillLoads are what `ptxas -v` prints, or Unknown.
	SpillStores, SpillLoads int64
	// Shared is the size of the kernel's shared memory section, which `cuobjdump -res-usage` prints.
	// From sm_90 that includes a kilobyte which the driver reserves, and in relocatable code it
	// leaves out the variables that the linker places. StaticShared is what the kernel declares.
	Shared, StaticShared int64
	Local                int64
	// Constant is the kernel's own part of each bank. Bank 0 holds its parameters.
	Constant [ConstantBanks]int64
	Code     int64
	Barriers int64
	// MaxThreads and RequiredThreads are the block sizes from launch bounds, or 0.
	MaxThreads, RequiredThreads int64
}

const (
	symbolFunction = 2
	symbolIsEntry  = 0x10

	reservedShared   = 1024
	firstReservedFor = 90
)

// cubinReader holds what is known of each kernel while the sections are read.
type cubinReader struct {
	*elfFile
	cubin            *Cubin
	symbols, strings []byte
	symbolSections   []byte
	// bySection and bySymbol give one more than a kernel's index, or 0.
	bySection, bySymbol []int32
	code                []kernelCode
	// unread bounds the work on a file whose names or sections overlap.
	unread int
}

// ParseCubin reads the kernels of a cubin. The result does not refer to data.
func ParseCubin(data []byte) (*Cubin, error) {
	elf, err := readELF(region{memory(data), 0, uint64(len(data))})
	if err != nil {
		return nil, err
	}
	if elf.machine != machineCUDA {
		return nil, fmt.Errorf("%w: it is an ELF file for machine %d, not a cubin", ErrForeign, elf.machine)
	}
	r := &cubinReader{elfFile: elf, cubin: &Cubin{Relocatable: elf.kind == typeRelocatable}, unread: 2 * len(data)}
	if r.cubin.Arch, err = elf.arch(); err != nil {
		return nil, err
	}
	for _, step := range []func() error{r.readSymbolTable, r.findKernels, r.readSections} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for i := range r.cubin.Kernels {
		kernel := &r.cubin.Kernels[i]
		if r.cubin.Relocatable {
			kernel.Stack = kernel.Frame
		} else if r.cubin.Arch.Number >= firstReservedFor && kernel.Shared >= reservedShared {
			kernel.StaticShared -= reservedShared
		}
		kernel.SpillStores, kernel.SpillLoads = r.code[i].spills(kernel.Frame, r.cubin.Arch)
	}
	return r.cubin, nil
}

func (r *cubinReader) spend(size int) error {
	if r.unread -= size; r.unread < 0 {
		return corrupt("its ELF sections or names overlap")
	}
	return nil
}

func (r *cubinReader) load(index uint32) ([]byte, error) {
	data, err := r.contents(index)
	if err != nil {
		return nil, err
	}
	return data, r.spend(len(data))
}

func (r *cubinReader) readSymbolTable() (err error) {
	for index := range r.count() {
		switch s := r.section(index); {
		case s.kind() == sectionSymbols && r.symbols == nil:
			if r.symbols, err = r.load(index); err == nil {
				r.strings, err = r.contents(s.link())
			}
		case s.kind() == sectionSymbolIndexes && r.symbolSections == nil:
			r.symbolSections, err = r.load(index)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type symbol struct {
	name        uint32
	kind, other byte
	section     uint32
	value, size uint64
}

func (r *cubinReader) symbol(index int) symbol {
	entry := r.symbols[index*symbolSize:][:symbolSize]
	s := symbol{le.Uint32(entry), entry[4] & 0xf, entry[5], uint32(le.Uint16(entry[6:])), le.Uint64(entry[8:]), le.Uint64(entry[16:])}
	if s.section == extendedIndex && len(r.symbolSections) >= 4*index+4 {
		s.section = le.Uint32(r.symbolSections[4*index:])
	}
	return s
}

func (r *cubinReader) findKernels() error {
	r.bySection, r.bySymbol = make([]int32, r.count()), make([]int32, len(r.symbols)/symbolSize)
	var kernels int32
	for index := range r.bySymbol {
		s := r.symbol(index)
		if s.kind != symbolFunction || s.other&symbolIsEntry == 0 || s.section == 0 {
			continue
		}
		if s.section >= r.count() || uint64(s.name) >= uint64(len(r.strings)) {
			return corrupt("the kernel symbol %d is damaged", index)
		}
		if r.bySection[s.section] == 0 {
			kernels++
			r.bySection[s.section], r.bySymbol[index] = kernels, kernels
		}
	}
	r.cubin.Kernels, r.code = make([]Kernel, kernels), make([]kernelCode, kernels)
	for index, number := range r.bySymbol {
		if number == 0 {
			continue
		}
		s := r.symbol(index)
		name := cString(r.strings[s.name:])
		text, err := r.contents(s.section)
		if err == nil {
			err = r.spend(len(name) + len(text))
		}
		if err != nil {
			return err
		}
		// Older toolkits keep these two counts in the section header. Attributes override them.
		header := r.section(s.section)
		r.cubin.Kernels[number-1] = Kernel{
			Name: string(name), Code: int64(len(text)),
			Registers: int64(header.info() >> 24), Barriers: int64(header.flags() >> 20 & 0x1f),
		}
		r.code[number-1] = kernelCode{text: text, section: text}
	}
	// Functions that were not inlined follow the kernel's own instructions in its section.
	for index := range r.bySymbol {
		if s := r.symbol(index); s.kind == symbolFunction && s.value > 0 && s.section < r.count() && r.bySection[s.section] > 0 {
			code := &r.code[r.bySection[s.section]-1]
			code.text = code.text[:min(s.value, uint64(len(code.text)))]
		}
	}
	return nil
}

func (r *cubinReader) readSections() error {
	for index := range r.count() {
		s := r.section(index)
		name, size := r.name(s), int64(min(s.size(), 1<<40))
		// A kernel's sections point at the section of its code.
		var kernel *Kernel
		var code *kernelCode
		if s.info() < r.count() && r.bySection[s.info()] > 0 {
			kernel, code = &r.cubin.Kernels[r.bySection[s.info()]-1], &r.code[r.bySection[s.info()]-1]
		}
		var err error
		switch {
		case hasPrefix(name, ".nv.info\x00"):
			err = r.readModuleInfo(index)
		case hasPrefix(name, ".nv.global\x00"), hasPrefix(name, ".nv.global.init\x00"):
			r.cubin.Global += size
		case hasPrefix(name, ".nv.constant"):
			if bank, shared, ok := constantBank(name[len(".nv.constant"):]); ok && shared {
				r.cubin.Constant[bank] += size
			} else if ok && kernel != nil {
				kernel.Constant[bank] += size
			}
		case kernel == nil:
		case hasPrefix(name, ".nv.info."):
			err = r.readKernelInfo(index, kernel, code)
		case hasPrefix(name, ".nv.shared."):
			kernel.Shared = size
			kernel.StaticShared += size
		case hasPrefix(name, ".nv.local."):
			kernel.Local = size
		case r.cubin.Relocatable && (s.kind() == sectionRel || s.kind() == sectionRela):
			err = r.addUnplacedShared(index, kernel, code)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// constantBank reads the "3" of a module's bank or the "0.NAME" of a kernel's.
func constantBank(name []byte) (bank int, shared, ok bool) {
	for i, c := range name[:min(len(name), 3)] {
		if c < '0' || c > '9' {
			return bank, c == 0, i > 0 && bank < ConstantBanks
		}
		bank = 10*bank + int(c-'0')
	}
	return 0, false, false
}

func (r *cubinReader) readModuleInfo(index uint32) error {
	section, err := r.load(index)
	if err != nil {
		return err
	}
	return eachAttribute(section, func(attribute byte, value []byte) {
		if len(value) != 8 || uint64(le.Uint32(value)) >= uint64(len(r.bySymbol)) || r.bySymbol[le.Uint32(value)] == 0 {
			return
		}
		kernel, figure := &r.cubin.Kernels[r.bySymbol[le.Uint32(value)]-1], int64(le.Uint32(value[4:]))
		switch attribute {
		case attrRegisters:
			kernel.Registers = figure
		case attrFrameSize:
			kernel.Frame = figure
		case attrMinStackSize:
			if kernel.Stack = figure; figure == math.MaxUint32 {
				kernel.Stack = Unknown
			}
		}
	})
}

func (r *cubinReader) readKernelInfo(index uint32, kernel *Kernel, code *kernelCode) error {
	section, err := r.load(index)
	if err != nil {
		return err
	}
	return eachAttribute(section, func(attribute byte, value []byte) {
		switch attribute {
		case attrMaxThreads:
			kernel.MaxThreads = threadCount(value)
		case attrRequiredThreads:
			kernel.RequiredThreads = threadCount(value)
		case attrBarriers:
			kernel.Barriers = int64(value[0])
		case attrAPIVersion:
			code.toolkit = int(le.Uint16(value))
		case attrAnnotations:
			code.marks = append(code.marks, value...)
		}
	})
}

// threadCount multiplies a block's three dimensions.
func threadCount(dimensions []byte) int64 {
	if len(dimensions) != 12 {
		return 0
	}
	count := int64(1)
	for dimension := range slices.Chunk(dimensions, 4) {
		count *= int64(min(le.Uint32(dimension), 1<<16))
	}
	return count
}

// addUnplacedShared counts the shared variables that relocatable code refers to, and that are
// not yet in any kernel's section: those of templates, inline functions and namespaces.
func (r *cubinReader) addUnplacedShared(index uint32, kernel *Kernel, code *kernelCode) error {
	relocations, err := r.load(index)
	if err != nil {
		return err
	}
	stride := 16
	if r.section(index).kind() == sectionRela {
		stride = 24
	}
	for ; len(relocations) >= stride; relocations = relocations[stride:] {
		target := le.Uint32(relocations[12:])
		if uint64(target) >= uint64(len(r.bySymbol)) || code.counted[target] {
			continue
		}
		if s := r.symbol(int(target)); s.section < r.count() && hasPrefix(r.name(r.section(s.section)), ".nv_debug.shared\x00") {
			if code.counted == nil {
				code.counted = map[uint32]bool{}
			}
			code.counted[target] = true
			kernel.StaticShared += int64(min(s.size, math.MaxUint32))
		}
	}
	return nil
}
