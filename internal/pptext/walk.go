// Package pptext reads preprocessed text: which files it came from, where its
// headers end, and which of its bytes can change what a compiler makes of it.
package pptext

import (
	"bytes"
	"iter"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cpp"
)

// Line is one line of preprocessed text, and the place that it stands for.
// A raw string that spans lines stays within one Line.
type Line struct {
	// Text has its line end, and starts at Offset.
	Text   []byte
	Offset int
	// File is spelled as in a marker, with its escapes. For a marker, the place is the one that it sets.
	File   string
	Number int
	// Next is the number of the line that follows.
	Next int
	// Depth counts the includes that are open.
	Depth  int
	System bool

	IsMarker, Enters, Leaves bool
	// Repeats says that a marker goes back to a line already begun, as gcc does around a system header's macro.
	Repeats bool
}

// IsBlank reports whether the line holds only white space.
func (l *Line) IsBlank() bool { return len(bytes.TrimSpace(l.Text)) == 0 }

// Walk yields every line. The Line is reused.
func Walk(text []byte) iter.Seq[*Line] { return walk(text, false) }

// walkLive leaves out the blocks under "#if 0", where cudafe++ puts the bodies of kernels.
func walkLive(text []byte) iter.Seq[*Line] { return walk(text, true) }

func walk(text []byte, skipDead bool) iter.Seq[*Line] {
	return func(yield func(*Line) bool) {
		line := Line{Next: 1}
		dead, raw := 0, -1
		for at := 0; at < len(text); at += len(line.Text) {
			if raw < at {
				raw = indexFrom(text, at, `R"`)
			}
			end, spanned := at+bytes.IndexByte(text[at:], '\n')+1, 1
			if end == at {
				end = len(text)
			}
			if raw < end {
				end = endOfLine(text, at)
				spanned = bytes.Count(text[at:end], []byte("\n"))
			}
			line.Text, line.Offset, line.Number = text[at:end], at, line.Next
			line.IsMarker, line.Enters, line.Leaves, line.Repeats = false, false, false, false
			line.Next += spanned
			if skipDead && (dead > 0 || string(line.Text) == "#if 0\n") {
				if dead = nestingAfter(line.Text, dead); dead >= 0 {
					continue
				}
				dead = 0
			}
			if text[at] == '#' && line.readMarker() {
				line.Next = line.Number
			}
			if !yield(&line) {
				return
			}
		}
	}
}

func indexFrom(text []byte, from int, wanted string) int {
	if at := bytes.Index(text[from:], []byte(wanted)); at >= 0 {
		return from + at
	}
	return len(text)
}

func endOfLine(text []byte, at int) int {
	for at < len(text) && text[at] != '\n' {
		at = cpp.Skip(text, at)
	}
	return min(at+1, len(text))
}

// nestingAfter follows conditionals within a dead block. It is negative at an #else that ends the block.
func nestingAfter(line []byte, nesting int) int {
	directive, ok := bytes.CutPrefix(bytes.TrimLeft(line, " \t"), []byte("#"))
	directive = bytes.TrimLeft(directive, " \t")
	switch {
	case !ok:
	case bytes.HasPrefix(directive, []byte("if")):
		return nesting + 1
	case bytes.HasPrefix(directive, []byte("endif")):
		return nesting - 1
	case bytes.HasPrefix(directive, []byte("el")) && nesting == 1:
		return -1
	}
	return nesting
}

// maxDigits is more than any line number has, and less than would overflow.
const maxDigits = 18

// readMarker reads `# NUMBER ["FILE" [FLAG…]]`. A third of all lines are markers, so it is written for speed.
func (l *Line) readMarker() bool {
	rest, ok := bytes.CutPrefix(l.Text, []byte("# "))
	number, digits := 0, 0
	for ; ok && digits < min(len(rest), maxDigits) && rest[digits]-'0' <= 9; digits++ {
		number = 10*number + int(rest[digits]-'0')
	}
	rest, named := bytes.CutPrefix(rest[digits:], []byte(` "`))
	closing := bytes.LastIndexByte(rest, '"')
	if digits == 0 || named && closing < 0 || !named && len(bytes.TrimRight(rest, "\r\n")) > 0 {
		return false
	}
	l.IsMarker, l.Repeats, l.Number = true, number < l.Number, number
	if !named {
		return true
	}
	if file := rest[:closing]; string(file) != l.File {
		l.File, l.Repeats = string(file), false
	}
	l.Enters, l.Leaves, l.System = false, false, false
	for _, flag := range rest[closing+1:] {
		l.Enters, l.Leaves, l.System = l.Enters || flag == '1', l.Leaves || flag == '2', l.System || flag == '3'
	}
	if l.Enters {
		l.Depth++
	} else if l.Leaves {
		l.Depth = max(0, l.Depth-1)
	}
	return true
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Escape spells a path as a marker does.
func Escape(path string) string { return escaper.Replace(path) }

// Unescape returns the path that a marker spells. clang writes bytes outside ASCII in octal.
func Unescape(file string) string {
	if !strings.Contains(file, `\`) {
		return file
	}
	var path []byte
	for file != "" {
		value, _, rest, err := strconv.UnquoteChar(file, '"')
		if file[0] != '\\' || err != nil {
			value, rest = rune(file[0]), file[1:]
		}
		path, file = append(path, byte(value)), rest
	}
	return string(path)
}

// AppendMarker appends the marker that sets a line's place.
func AppendMarker(out []byte, number int, file string, flags string) []byte {
	out = strconv.AppendInt(append(out, "# "...), int64(number), 10)
	return append(append(append(append(append(out, ` "`...), file...), '"'), flags...), '\n')
}

// flags returns what follows a marker's file, without the line end.
func (l *Line) flags() string {
	return strings.TrimRight(string(l.Text[bytes.LastIndexByte(l.Text, '"')+1:]), "\r\n")
}

// isPseudoFile reports whether a marker names something like <built-in>.
func isPseudoFile(file string) bool {
	return strings.HasPrefix(file, "<") && strings.HasSuffix(file, ">")
}
