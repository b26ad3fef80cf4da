package build

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/plan"
)

// fatbinary writes a fatbin's data as a block of assembly or, as nvcc for Arm asks, as a C array.
const (
	// fatbinMark is the data of a fatbin that does not exist yet: "kernkiln", which no compiler rewrites.
	fatbinMark = "0x6e6c696b6e72656b"
	arrayStart = "fatbinData[] __attribute__ ((section (__CUDAFATBINDATASECTION)))= {"
	// marksInArray make it large enough to be aligned as a real one is.
	marksInArray = 8
)

var (
	fatbinLength = regexp.MustCompile(`fatbinData\[\d+\]`)
	markLines    = regexp.MustCompile(`(\.(quad|xword)\s+(` + fatbinMark + `|7956850551792231787)\b\s*)+`)
	arraySize    = regexp.MustCompile(`(\.size\s+\w*fatbinData), ` + strconv.Itoa(8*marksInArray) + `\b`)
)

// splitFatbin takes fatbinary's C file apart: the text with a mark for its data, and the data.
func splitFatbin(text []byte) (template, data []byte, err error) {
	if before, rest, isArray := bytes.Cut(text, []byte(arrayStart)); isArray {
		numbers, after, _ := bytes.Cut(rest, []byte("}"))
		data, err = appendWords(nil, numbers)
		return slices.Concat(before, []byte(arrayStart+strings.Repeat(fatbinMark+"ull,", marksInArray)+"}"), after), data, err
	}
	for line := range bytes.Lines(text) {
		numbers, isData := bytes.CutPrefix(line, []byte(`".quad `))
		if !isData {
			template = append(template, fatbinLength.ReplaceAll(line, []byte("fatbinData[1]"))...)
			continue
		}
		if data == nil {
			template = append(template, `".quad `+fatbinMark+`\n"`+"\n"...)
		}
		if data, err = appendWords(data, bytes.TrimSuffix(numbers, []byte(`\n"`+"\n"))); err != nil {
			return nil, nil, err
		}
	}
	return template, data, nil
}

func appendWords(data, numbers []byte) ([]byte, error) {
	for number := range bytes.SplitSeq(numbers, []byte(",")) {
		value, err := strconv.ParseUint(string(bytes.TrimSuffix(bytes.TrimSpace(number), []byte("ull"))), 0, 64)
		if err != nil {
			return nil, plan.Unsupportedf("unknown-plan", "fatbinary wrote %.40q", number)
		}
		data = binary.LittleEndian.AppendUint64(data, value)
	}
	return data, nil
}

// fillFatbin has the assembly text of a template take its data from a file of that size.
func fillFatbin(text, template []byte, path string, size int) ([]byte, bool) {
	if contains(template, arrayStart) {
		if len(arraySize.FindAllIndex(text, 2)) != 1 {
			return nil, false
		}
		text = arraySize.ReplaceAll(text, fmt.Appendf(nil, "$1, %d", size))
	}
	marks := markLines.FindAllIndex(text, 2)
	if len(marks) != 1 {
		return nil, false
	}
	from, to := marks[0][0], marks[0][1]
	to = from + len(bytes.TrimSpace(text[from:to])) // lines after it keep their start
	return slices.Concat(text[:from], []byte(`.incbin "`+path+`"`), text[to:]), true
}
