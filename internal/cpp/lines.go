package cpp

import (
	"bytes"
	"iter"
	"strings"
)

// Line is a logical line of source that is not blank: a directive, or code.
type Line struct {
	// Start and End are offsets. The line includes its leading comments and its line end.
	Start, End  int
	IsDirective bool
	// Name and Rest are a directive's words, without comments or splices.
	Name, Rest string
}

// BOM is the mark that compilers skip at the start of a file.
const BOM = "\ufeff"

// Lines yields the logical lines of a source file.
func Lines(text []byte) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		at := len(text) - len(bytes.TrimPrefix(text, []byte(BOM)))
		for at < len(text) {
			line := Line{Start: at}
			if at = skipBlanks(text, at); at == len(text) || text[at] == '\n' {
				at++
				continue
			}
			if text[at] == '#' {
				line.readDirective(text, at+1)
			} else if bytes.HasPrefix(text[at:], []byte("%:")) {
				line.readDirective(text, at+2)
			} else {
				line.End = endOfCode(text, at)
			}
			if !yield(line) {
				return
			}
			at = line.End
		}
	}
}

// Directives yields the lines that are directives.
func Directives(text []byte) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		for line := range Lines(text) {
			if line.IsDirective && !yield(line) {
				return
			}
		}
	}
}

func skipBlanks(text []byte, at int) int {
	for at < len(text) {
		switch text[at] {
		case ' ', '\t', '\r', '\f', '\v':
			at++
		case '\\':
			length := spliceLength(text[at:])
			if length == 0 {
				return at
			}
			at += length
		case '/':
			end := skipComment(text, at)
			if end == at+1 {
				return at
			}
			at = end
		default:
			return at
		}
	}
	return at
}

var special = [256]bool{'\n': true, '\\': true, '/': true, '"': true, '\'': true}

func endOfCode(text []byte, at int) int {
	for at < len(text) {
		switch c := text[at]; {
		case !special[c]:
			at++
		case c == '\n':
			return at + 1
		case c == '\\':
			at += max(1, spliceLength(text[at:]))
		default:
			at = Skip(text, at)
		}
	}
	return len(text)
}

func (l *Line) readDirective(text []byte, at int) {
	words := make([]byte, 0, 128)
	for at < len(text) && text[at] != '\n' {
		c, end := text[at], at+1
		switch {
		case c == '<' && bytes.HasPrefix(bytes.TrimSpace(words), []byte("include")):
			// "//" is no comment inside a header's name.
			if length := bytes.IndexAny(text[at:], ">\n"); length > 0 {
				end = at + length
			}
		case !special[c]:
		case c == '\\' && spliceLength(text[at:]) > 0:
			at += spliceLength(text[at:])
			continue
		default:
			if end = Skip(text, at); c == '/' && end > at+1 {
				words, at = append(words, ' '), end
				continue
			}
		}
		words, at = append(words, text[at:end]...), end
	}
	all := strings.TrimSpace(string(words))
	length := 0
	for length < len(all) && IsIdentifierByte(all[length]) {
		length++
	}
	l.IsDirective, l.End = true, min(at+1, len(text))
	l.Name, l.Rest = all[:length], strings.TrimSpace(all[length:])
}

// SplitDefinition takes apart what follows #define. An object-like macro has nil parameters.
func SplitDefinition(text string) (name string, parameters []string, body string) {
	length := 0
	for length < len(text) && IsIdentifierByte(text[length]) {
		length++
	}
	name, body = text[:length], text[length:]
	if list, isFunction := strings.CutPrefix(body, "("); isFunction {
		list, body, _ = strings.Cut(list, ")")
		parameters = strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	}
	return name, parameters, strings.TrimSpace(body)
}
