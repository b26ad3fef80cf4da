package fatbin

import (
	"bytes"
	"fmt"
)

// ELF is read here, and not by debug/elf, because a library holds thousands of cubins with
// thousands of sections each: their headers and names are looked at in place, and never copied.

var elfMagic = []byte("\x7fELF")

const (
	elfHeaderSize     = 64
	sectionHeaderSize = 64
	symbolSize        = 24

	machineCUDA     = 190
	typeRelocatable = 1

	sectionSymbols       = 2
	sectionRela          = 4
	sectionNoBits        = 8
	sectionRel           = 9
	sectionSymbolIndexes = 18

	extendedIndex = 0xffff
)

type elfFile struct {
	data     region
	abi      byte
	kind     uint16
	machine  uint16
	flags    uint32
	sections []byte
	names    []byte
}

// sectionHeader is the 64 bytes of one entry of the section table.
type sectionHeader []byte

func (s sectionHeader) kind() uint32   { return le.Uint32(s[4:]) }
func (s sectionHeader) flags() uint64  { return le.Uint64(s[8:]) }
func (s sectionHeader) offset() uint64 { return le.Uint64(s[24:]) }
func (s sectionHeader) size() uint64   { return le.Uint64(s[32:]) }
func (s sectionHeader) link() uint32   { return le.Uint32(s[40:]) }
func (s sectionHeader) info() uint32   { return le.Uint32(s[44:]) }

func readELF(data region) (*elfFile, error) {
	head, err := data.read(0, elfHeaderSize, "the ELF header")
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(head, elfMagic) {
		return nil, corrupt("it has no ELF header")
	}
	if head[4] != 2 || head[5] != 1 {
		return nil, fmt.Errorf("%w: it is a 32-bit or big-endian ELF file", ErrForeign)
	}
	f := &elfFile{data: data, abi: head[8], kind: le.Uint16(head[16:]), machine: le.Uint16(head[18:]), flags: le.Uint32(head[48:])}
	table, count, namesIndex := le.Uint64(head[40:]), uint64(le.Uint16(head[60:])), uint32(le.Uint16(head[62:]))
	if table == 0 {
		return nil, fmt.Errorf("%w: its ELF section table has been stripped", ErrForeign)
	}
	if size := le.Uint16(head[58:]); size != sectionHeaderSize {
		return nil, corrupt("its ELF section headers have %d bytes", size)
	}
	// Counts that overflow the header's 16 bits are kept in the first section header.
	first, err := data.read(table, sectionHeaderSize, "the ELF section table")
	if err != nil {
		return nil, err
	}
	if count == 0 {
		count = min(sectionHeader(first).size(), 1<<32)
	}
	if namesIndex == extendedIndex {
		namesIndex = sectionHeader(first).link()
	}
	if f.sections, err = data.read(table, count*sectionHeaderSize, "the ELF section table"); err != nil {
		return nil, err
	}
	f.names, err = f.contents(namesIndex)
	return f, err
}

func (f *elfFile) count() uint32 { return uint32(len(f.sections) / sectionHeaderSize) }

func (f *elfFile) section(index uint32) sectionHeader {
	return f.sections[int(index)*sectionHeaderSize:][:sectionHeaderSize]
}

func (f *elfFile) contents(index uint32) ([]byte, error) {
	if index >= f.count() {
		return nil, corrupt("it refers to ELF section %d of %d", index, f.count())
	}
	return f.data.read(f.section(index).offset(), f.section(index).size(), "an ELF section")
}

// name is the string table from the section's name on, so a full name is tested with its NUL.
func (f *elfFile) name(s sectionHeader) []byte {
	return f.names[min(uint64(le.Uint32(s)), uint64(len(f.names))):]
}

func hasPrefix(name []byte, prefix string) bool {
	return len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix
}

func (f *elfFile) hostSections() []hostSection {
	var found []hostSection
	for index := range f.count() {
		s := f.section(index)
		relocatable := hasPrefix(f.name(s), "__nv_relfatbin\x00")
		// A file of split debug information keeps the sections, but not their bytes.
		if (relocatable || hasPrefix(f.name(s), ".nv_fatbin\x00")) && s.kind() != sectionNoBits {
			found = append(found, hostSection{f.data, s.offset(), s.size(), relocatable})
		}
	}
	return found
}
