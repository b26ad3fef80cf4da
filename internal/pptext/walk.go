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
		var line Line
		next, dead, raw := 1, 0, -1
		for at := 0; at < len(text); at += len(line.Text) {
			if raw < at {
				raw = indexFrom(text, at, `R"`)
			}
			end, spanned := min(indexFrom(text, at, "\n")+1, len(text)), 1
			if raw < end {
				end = endOfLine(text, at)
				spanned = bytes.Count(text[at:end], []byte("\n"))
			}
			line.Text, line.Offset, line.Number = text[at:end], at, next
			line.IsMarker, line.Enters, line.Leaves, line.Repeats = false, false, false, false
			next += spanned
			if skipDead && (dead > 0 || string(line.Text) == "#if 0\n") {
				if dead = nestingAfter(line.Text, dead); dead >= 0 {
					continue
				}
				dead = 0
			}
			if text[at] == '#' && line.readMarker() {
				next = line.Number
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

// readMarker reads `# NUMBER ["FILE" [FLAG…]]`.
func (l *Line) readMarker() bool {
	rest, ok := bytes.CutPrefix(bytes.TrimRight(l.Text, "\r\n"), []byte("# "))
	digits, rest, named := bytes.Cut(rest, []byte(` "`))
	if !ok || len(digits) == 0 || digits[0] < '0' || digits[0] > '9' {
		return false
	}
	number, err := strconv.Atoi(string(digits))
	closing := bytes.LastIndexByte(rest, '"')
	if err != nil || named && closing < 0 {
		return false
	}
	l.IsMarker, l.Repeats, l.Number = true, number < l.Number, number
	if !named {
		return true
	}
	if file := rest[:closing]; string(file) != l.File {
		l.File, l.Repeats = string(file), false
	}
	flags := rest[closing+1:]
	l.Enters, l.Leaves, l.System = bytes.IndexByte(flags, '1') >= 0, bytes.IndexByte(flags, '2') >= 0, bytes.IndexByte(flags, '3') >= 0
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
