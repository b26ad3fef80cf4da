package audit

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// object is a host object or a cubin.
type object struct {
	accidents
	*elf.File
	symbols  []elf.Symbol
	contents [][]byte
	// pieces is set for each section of data that spells a module id, in which all later bytes have moved.
	pieces map[elf.SectionIndex][]piece
}

// piece is a run of bytes that are not zero.
type piece struct {
	end  int64
	text string
}

// elsewhere matches the sections that are compared as images, symbols or line tables, and those
// that hold only accidents: other debug information, the tools' own arguments, and LTO's private IR.
var elsewhere = regexp.MustCompile(`^(\.rela?|\.nv\.merc(\.rela)?)?(\.nv_fatbin|__nv_relfatbin|\.(nv_)?debug_.*|\.note\.nv\.tkinfo|\.gnu\.(debug)?lto_.*|\.llvm\.lto|\.(sh)?strtab|\.symtab)$`) //nolint:misspell // ELF's word

func (a accidents) describeELF(what string, data []byte) ([]part, error) {
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	o := &object{accidents: a, File: file, contents: make([][]byte, len(file.Sections)), pieces: map[elf.SectionIndex][]piece{}}
	if o.symbols, err = file.Symbols(); err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return nil, err
	}
	if file.Machine != elf.EM_CUDA && (file.Type != elf.ET_REL || slices.ContainsFunc(o.symbols, instruments)) {
		// A link has moved every address by the lengths of the ids. Instrumented code holds dates and the columns of the stub.
		return []part{{"the symbols of " + what, o.symbolLines(false)}}, nil
	}
	if err := o.load(); err != nil {
		return nil, err
	}
	var parts []part
	for i, section := range file.Sections {
		if !elsewhere.MatchString(section.Name) {
			parts = append(parts, part{what + ", section " + a.remove(section.Name), o.sectionLines(elf.SectionIndex(i))})
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.name, b.name) })
	parts = append(parts, part{"the symbols of " + what, o.symbolLines(true)})
	if file.Machine == elf.EM_CUDA || file.Section(".debug_line") == nil {
		return parts, nil
	}
	lines, err := o.lineTable()
	return append(parts, part{"the line table of " + what, lines}), err
}

var instrumentation = regexp.MustCompile(`^(__(gcov|asan|hwasan|ubsan|msan|llvm_gcov|prof[cd])_|llvm_gcda_)`)

func instruments(symbol elf.Symbol) bool { return instrumentation.MatchString(symbol.Name) }

var notZero = regexp.MustCompile(`[^\x00]+`)

func (o *object) load() error {
	for i, section := range o.Sections {
		if elsewhere.MatchString(section.Name) || o.isEmptySpace(section) {
			continue
		}
		data, err := section.Data()
		if o.contents[i] = data; err != nil {
			return fmt.Errorf("section %s: %w", section.Name, err)
		}
		if text := string(data); section.Flags&elf.SHF_EXECINSTR == 0 && (o.remove(text) != text || tempName.MatchString(text)) {
			for _, span := range notZero.FindAllStringIndex(text, -1) {
				cleaned := tempName.ReplaceAllString(o.remove(text[span[0]:span[1]]), "TEMPORARY$1")
				o.pieces[elf.SectionIndex(i)] = append(o.pieces[elf.SectionIndex(i)], piece{int64(span[1]), cleaned})
			}
		}
	}
	return nil
}

// isEmptySpace reports whether a section has a size and no bytes. A cubin's have types of their own.
func (o *object) isEmptySpace(section *elf.Section) bool {
	name := strings.Replace(section.Name, ".nv.merc", "", 1)
	return section.Type == elf.SHT_NOBITS || name == ".nv.global" || strings.HasPrefix(name, ".nv.shared") || strings.HasPrefix(name, ".nv.local")
}

const bytesPerLine = 16

func (o *object) sectionLines(index elf.SectionIndex) []string {
	section, data := o.Sections[index], o.contents[index]
	lines := []string{fmt.Sprintf("%v %v", section.Type, section.Flags)}
	if o.pieces[index] == nil { // a string's alignment follows its length, and so the module id's
		lines = append(lines, fmt.Sprint("aligned to ", section.Addralign))
	}
	switch {
	case o.isEmptySpace(section):
		lines = append(lines, fmt.Sprint(section.Size, " bytes"))
	case section.Type == elf.SHT_RELA && o.Class == elf.ELFCLASS64: //nolint:misspell // ELF's word
		entries := make([]elf.Rela64, len(data)/binary.Size(elf.Rela64{}))
		_, _ = binary.Decode(data, o.ByteOrder, entries) // they fit
		for _, entry := range entries {
			lines = append(lines, o.relocation(elf.SectionIndex(section.Info), entry))
		}
	case o.pieces[index] != nil:
		for _, p := range o.pieces[index] {
			lines = append(lines, p.text)
		}
	default:
		for offset := 0; offset < len(data); offset += bytesPerLine {
			lines = append(lines, fmt.Sprintf("%#x: %x", offset, data[offset:min(len(data), offset+bytesPerLine)]))
		}
	}
	return lines
}

func (o *object) relocation(within elf.SectionIndex, entry elf.Rela64) string {
	kind, number := elf.R_TYPE64(entry.Info), int(elf.R_SYM64(entry.Info))
	var symbol elf.Symbol
	if number > 0 {
		symbol = at(o.symbols, number-1)
	}
	target := fmt.Sprintf("%s%+d", o.remove(symbol.Name), entry.Addend)
	if elf.ST_TYPE(symbol.Info) == elf.STT_SECTION {
		if o.Machine == elf.EM_X86_64 && elf.R_X86_64(kind) == elf.R_X86_64_PC32 {
			entry.Addend += 4 // it counts from the end of the field
		}
		target = o.place(symbol.Section, entry.Addend)
	}
	return fmt.Sprintf("relocation %d at %s to %s", kind, o.place(within, int64(entry.Off)), target)
}

// place counts in pieces where offsets have moved.
func (o *object) place(index elf.SectionIndex, offset int64) string {
	if index == elf.SHN_UNDEF || int(index) >= len(o.Sections) {
		return index.String()
	}
	name := o.remove(o.Sections[index].Name)
	if pieces := o.pieces[index]; pieces != nil {
		number, _ := slices.BinarySearchFunc(pieces, offset+1, func(p piece, end int64) int { return cmp.Compare(p.end, end) })
		return fmt.Sprintf("piece %d of %s", number, name)
	} else if elsewhere.MatchString(name) {
		return name
	}
	return fmt.Sprintf("%s%+#x", name, offset)
}

func (o *object) symbolLines(withPlaces bool) []string {
	var lines []string
	for _, symbol := range o.symbols {
		kind, name := elf.ST_TYPE(symbol.Info), o.remove(symbol.Name)
		if kind == elf.STT_FILE || kind == elf.STT_SECTION {
			continue
		}
		line := fmt.Sprintf("%s %v %v %#x", o.file(name), elf.ST_BIND(symbol.Info), kind, symbol.Other)
		if withPlaces {
			line += " at " + o.place(symbol.Section, int64(symbol.Value))
		}
		if kind == elf.STT_FUNC {
			line += fmt.Sprint(", of size ", symbol.Size)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func (o *object) lineTable() ([]string, error) {
	info, err := o.DWARF()
	if err != nil {
		return nil, err
	}
	var lines []string
	for units := info.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil {
			return lines, err
		}
		rows, err := info.LineReader(unit)
		for rows != nil && err == nil {
			var row dwarf.LineEntry
			if err = rows.Next(&row); err == nil && row.File != nil && !tempName.MatchString(row.File.Name) {
				lines = append(lines, fmt.Sprintf("%#x is %s:%d", row.Address, o.file(row.File.Name), row.Line))
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
}
