package fatbin

import (
	"bytes"
	"slices"
	"strconv"
)

// COFF is read here because debug/pe cannot read the /bigobj files that CUDA projects often need.

const (
	coffHeaderSize   = 20
	bigObjHeaderSize = 56
	coffSectionSize  = 40
)

var (
	bigObjClass  = []byte("\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8")
	coffMachines = []uint16{0x8664, 0xaa64, 0xa641, 0x14c} // x86-64, Arm64, Arm64EC, x86
)

func isBigObj(head []byte) bool {
	return len(head) >= bigObjHeaderSize && hasPrefix(head, "\x00\x00\xff\xff") && bytes.HasPrefix(head[12:], bigObjClass)
}

func isCOFF(head []byte) bool {
	// A plain object has no magic number, only a machine and no optional header.
	plain := len(head) >= coffHeaderSize && slices.Contains(coffMachines, le.Uint16(head)) && le.Uint16(head[16:]) == 0
	return plain || isBigObj(head) || peHeader(head) > 0
}

// peHeader is the offset of a Windows program's COFF header, or 0.
func peHeader(head []byte) uint64 {
	const pointer, signature = 0x3c, "PE\x00\x00"
	if !hasPrefix(head, "MZ") || len(head) < pointer+4 {
		return 0
	}
	if at := uint64(le.Uint32(head[pointer:])); at < uint64(len(head)) && hasPrefix(head[at:], signature) {
		return at + uint64(len(signature))
	}
	return 0
}

// coffLayout says where a file's section table and string table are.
type coffLayout struct {
	table, count, strings uint64
	program               bool
}

func readCOFFLayout(data region, head []byte) (coffLayout, error) {
	if isBigObj(head) {
		const bigSymbolSize = 20
		return coffLayout{
			table: bigObjHeaderSize, count: uint64(le.Uint32(head[44:])),
			strings: uint64(le.Uint32(head[48:])) + bigSymbolSize*uint64(le.Uint32(head[52:])),
		}, nil
	}
	start := peHeader(head)
	header, err := data.read(start, coffHeaderSize, "the COFF header")
	if err != nil {
		return coffLayout{}, err
	}
	const coffSymbolSize = 18
	return coffLayout{
		table: start + coffHeaderSize + uint64(le.Uint16(header[16:])), count: uint64(le.Uint16(header[2:])),
		strings: uint64(le.Uint32(header[8:])) + coffSymbolSize*uint64(le.Uint32(header[12:])),
		program: start > 0,
	}, nil
}

func coffSections(data region, head []byte) ([]hostSection, error) {
	layout, err := readCOFFLayout(data, head)
	if err != nil {
		return nil, err
	}
	table, err := data.read(layout.table, layout.count*coffSectionSize, "the COFF section table")
	if err != nil {
		return nil, err
	}
	var found []hostSection
	for header := range slices.Chunk(table, coffSectionSize) {
		// A linker cuts names to eight bytes, so only those are compared.
		// An object has "/N" for the long name at offset N of its string table.
		name := header[:8]
		if offset, err := strconv.ParseUint(string(cString(name[1:])), 10, 32); name[0] == '/' && err == nil {
			if name, err = data.read(layout.strings+offset, 8, "a COFF section's name"); err != nil {
				return nil, err
			}
		}
		relocatable := string(name) == "__nv_rel"
		if !relocatable && string(name) != ".nv_fatb" {
			continue
		}
		size := le.Uint32(header[16:])
		if layout.program {
			size = min(size, le.Uint32(header[8:]))
		}
		found = append(found, hostSection{data, uint64(le.Uint32(header[20:])), uint64(size), relocatable})
	}
	return found, nil
}
