package audit

import (
	"regexp"
	"strconv"
	"strings"
)

// accidents takes from names what may differ between two right compiles.
type accidents struct {
	// ids are nvcc's module ids. kernkiln's are known by their shape.
	ids []string
	// trimmed says that the directories of source files are meant to differ.
	trimmed bool
}

const idMark = "MODULE"

var (
	idStart = regexp.MustCompile(`_[0-9a-f]{8}_(\d{1,3})_`)
	idEnd   = regexp.MustCompile(`^_[0-9a-f]{8}`)
	// The ids differ in length, and so does each mangled name that has one inside it.
	nameWithID = regexp.MustCompile(`[\w$]*` + idMark)
	nameLength = regexp.MustCompile(`\d+(_|def_module_id)`)
	tempName   = regexp.MustCompile(`[^\s"]*(\.cudafe1\.(cpp|stub\.c)|\.fatbin\.c|\.reg\.c)\b`)
)

func (a accidents) remove(text string) string {
	cleaned := text
	for _, id := range a.ids {
		cleaned = strings.ReplaceAll(cleaned, id, idMark)
	}
	if cleaned = withoutOwnIDs(cleaned); cleaned == text {
		return text
	}
	return nameWithID.ReplaceAllStringFunc(cleaned, func(name string) string { return nameLength.ReplaceAllString(name, "$1") })
}

// withoutOwnIDs replaces each _HASH_LENGTH_NAME_HASH.
func withoutOwnIDs(text string) string {
	var out strings.Builder
	copied := 0
	for _, match := range idStart.FindAllStringSubmatchIndex(text, -1) {
		length, _ := strconv.Atoi(text[match[2]:match[3]]) // three digits at most
		nameEnd := min(len(text), match[1]+length)
		if end := idEnd.FindString(text[nameEnd:]); end != "" && match[0] >= copied {
			out.WriteString(text[copied:match[0]] + idMark)
			copied = nameEnd + len(end)
		}
	}
	return out.String() + text[copied:]
}

var mangledID = regexp.MustCompile(`(\d{2,3})(_INTERNAL|_GLOBAL__N_|_)(_[0-9a-f]{8}_(\d{1,3})_)`)

// spelledID finds the module id, if there is one, by the length that a mangled name gives it.
func spelledID(ptx string) []string {
	match := mangledID.FindStringSubmatchIndex(ptx)
	if match == nil {
		return nil
	}
	length, _ := strconv.Atoi(ptx[match[2]:match[3]])
	nameLength, _ := strconv.Atoi(ptx[match[8]:match[9]])
	start := match[4]
	if match[5]-match[4] == len("_") { // __nv_static_LENGTH_ID
		start++
	}
	if start+length%100 > match[1]+nameLength {
		length %= 100 // the first digit ends the name before
	}
	return []string{ptx[match[6]:max(match[1], min(len(ptx), start+length))]}
}

// file is how the name of a source is compared.
func (a accidents) file(path string) string {
	if path = tempName.ReplaceAllString(path, "TEMPORARY$1"); a.trimmed {
		return path[strings.LastIndexByte(path, '/')+1:]
	}
	return path
}
