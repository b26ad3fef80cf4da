// Package cpp knows the little of C++'s lexical grammar that kernkiln needs:
// where comments, literals and directives begin and end.
package cpp

import (
	"bytes"
	"strings"
)

// IsIdentifierByte reports whether c can be part of an identifier or a number.
func IsIdentifierByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9'
}

// IsIdentifier reports whether text is one identifier.
func IsIdentifier(text string) bool {
	return text != "" && text[0] > '9' && LastIdentifier(text) == text
}

// LastIdentifier returns the identifier or number that text ends with.
func LastIdentifier[T string | []byte](text T) T {
	start := len(text)
	for start > 0 && IsIdentifierByte(text[start-1]) {
		start--
	}
	return text[start:]
}

// Mentions reports whether name occurs in text as a whole identifier.
func Mentions(text, name string) bool { return IndexIdentifier(text, name, 0) >= 0 }

// IndexIdentifier returns the first place at or after from where name is a whole identifier, or -1.
func IndexIdentifier(text, name string, from int) int {
	for name != "" {
		at := strings.Index(text[from:], name)
		if at < 0 {
			break
		}
		start, end := from+at, from+at+len(name)
		if (start == 0 || !IsIdentifierByte(text[start-1])) && (end == len(text) || !IsIdentifierByte(text[end])) {
			return start
		}
		from = end
	}
	return -1
}

// Skip returns the end of the comment or literal that starts at text[at], or at+1 if none does.
// A raw string starts at its quote. An unclosed literal ends with its line, as in a skipped block.
func Skip(text []byte, at int) int {
	switch text[at] {
	case '/':
		return skipComment(text, at)
	case '\'':
		if endsInNumber(text[:at]) && at+1 < len(text) && IsIdentifierByte(text[at+1]) {
			return at + 1 // a digit separator
		}
	case '"':
		if end, ok := skipRawString(text, at); ok {
			return end
		}
	default:
		return at + 1
	}
	for i := at + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i += max(1, spliceLength(text[i:])-1)
		case '\n':
			return i
		case text[at]:
			return i + 1
		}
	}
	return len(text)
}

// endsInNumber tells 1'000 from the apostrophe in "#error don't", which opens a literal.
func endsInNumber(text []byte) bool {
	const longest = 256
	start := len(text)
	for start > max(0, len(text)-longest) && (IsIdentifierByte(text[start-1]) || text[start-1] == '\'' || text[start-1] == '.') {
		start--
	}
	word := bytes.TrimLeft(text[start:], ".")
	return len(word) > 0 && '0' <= word[0] && word[0] <= '9'
}

func isLiteralPrefix(word []byte) bool {
	switch string(word) {
	case "", "L", "u", "U", "u8":
		return true
	}
	return false
}

func skipRawString(text []byte, quote int) (int, bool) {
	prefix, raw := bytes.CutSuffix(LastIdentifier(text[:quote]), []byte("R"))
	if !raw || !isLiteralPrefix(prefix) {
		return 0, false
	}
	const maxDelimiter = 16
	open := bytes.IndexByte(text[quote:min(len(text), quote+maxDelimiter+2)], '(')
	if open < 0 {
		return 0, false
	}
	closing := []byte(")" + string(text[quote+1:quote+open]) + `"`)
	return endOf(text, quote+open, closing), true
}

func skipComment(text []byte, at int) int {
	switch {
	case bytes.HasPrefix(text[at:], []byte("/*")):
		return endOf(text, at+2, []byte("*/"))
	case bytes.HasPrefix(text[at:], []byte("//")):
		for end := at; ; end++ {
			length := bytes.IndexByte(text[end:], '\n')
			if length < 0 {
				return len(text)
			}
			end += length
			if !bytes.HasSuffix(bytes.TrimRight(text[at:end], " \t\r"), []byte(`\`)) || text[end-1] == '\n' {
				return end
			}
		}
	}
	return at + 1
}

func endOf(text []byte, from int, closing []byte) int {
	if length := bytes.Index(text[from:], closing); length >= 0 {
		return from + length + len(closing)
	}
	return len(text)
}

// spliceLength is the length of the backslash and line end that text starts with, or 0.
func spliceLength(text []byte) int {
	rest := bytes.TrimLeft(text[1:], " \t\r")
	if len(rest) == 0 || rest[0] != '\n' {
		return 0
	}
	return len(text) - len(rest) + 1
}
