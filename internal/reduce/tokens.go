package reduce

import (
	"bytes"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cpp"
)

type kind int

const (
	punctuation kind = iota
	word
	literal
	directive
	group
)

// node is a token, or a pair of brackets with what they hold.
type node struct {
	kind       kind
	start, end int
	// text is the token, a group's opening bracket, or a directive as in "#define".
	text string
	// rest is what follows a directive's name.
	rest string
	kids nodes
}

type nodes []*node

var longOperators = strings.Fields("<<< <<= ... :: -> == != <= >= += -= *= /= %= &= |= ^= && || ++ -- <<")

// tokenize leaves ">>" as two tokens, because it may close two templates.
func tokenize(source string) nodes {
	text := []byte(source)
	var tokens nodes
	for line := range cpp.Lines(text) {
		if line.IsDirective {
			end := line.Start + len(bytes.TrimRight(text[line.Start:line.End], "\r\n"))
			tokens = append(tokens, &node{kind: directive, start: line.Start, end: end, text: "#" + line.Name, rest: line.Rest})
			continue
		}
		for at := line.Start; at < line.End; {
			kind, end, isToken := scan(text, at)
			if isToken {
				tokens = append(tokens, &node{kind: kind, start: at, end: end, text: source[at:end]})
			}
			at = end
		}
	}
	return tokens
}

func scan(text []byte, at int) (_ kind, end int, isToken bool) {
	switch c := text[at]; {
	case c <= ' ' || c == '\\':
		return 0, at + 1, false
	case c == '"' || c == '\'':
		return literal, min(cpp.Skip(text, at), len(text)), true
	case '0' <= c && c <= '9':
		for end = at; end < len(text) && (cpp.IsIdentifierByte(text[end]) || text[end] == '.' || text[end] == '\''); {
			end++
		}
		return literal, end, true
	case cpp.IsIdentifierByte(c):
		for end = at; end < len(text) && cpp.IsIdentifierByte(text[end]); {
			end++
		}
		return word, end, true
	case c == '/' && cpp.Skip(text, at) > at+1:
		return 0, cpp.Skip(text, at), false
	}
	for _, operator := range longOperators {
		if end = at + len(operator); end <= len(text) && string(text[at:end]) == operator {
			return punctuation, end, true
		}
	}
	return punctuation, at + 1, true
}

var openers = map[string]string{")": "(", "]": "[", "}": "{"}

// maxNesting is above the 256 that C++ asks of compilers. Deeper brackets stay plain tokens.
const maxNesting = 512

// nest pairs the brackets. One without a partner, as #if can leave, stays a plain token.
func nest(tokens nodes) nodes {
	var out nodes
	var open []int
	excess := 0
	for _, token := range tokens {
		switch opener := openers[token.text]; {
		case token.text == "(" || token.text == "[" || token.text == "{":
			if len(open) == maxNesting {
				excess++
			} else {
				open = append(open, len(out))
			}
		case opener != "" && excess > 0:
			excess--
		case opener != "" && len(open) > 0 && out[open[len(open)-1]].text == opener:
			at := open[len(open)-1]
			out[at] = &node{kind: group, start: out[at].start, end: token.end, text: opener, kids: append(nodes{}, out[at+1:]...)}
			out, open = out[:at+1], open[:len(open)-1]
			continue
		}
		out = append(out, token)
	}
	return out
}

// tidy drops comments and blank lines, and indents by braces. Tokens and line breaks stay.
func tidy(source string) string {
	const deepestIndent = 12
	var out strings.Builder
	var previous *node
	depth := 0
	for _, token := range tokenize(source) {
		if token.text == "}" {
			depth = max(depth-1, 0)
		}
		switch {
		case previous == nil:
		case token.kind == directive:
			out.WriteByte('\n')
		case previous.text == "{" && token.text == "}", previous.end == token.start:
		case strings.Contains(source[previous.end:token.start], "\n"):
			out.WriteString("\n" + strings.Repeat("  ", min(depth, deepestIndent)))
		case previous.text != "(" && token.text != ")" && token.text != "," && token.text != ";":
			out.WriteByte(' ')
		}
		out.WriteString(token.text)
		if token.rest != "" {
			out.WriteString(" " + token.rest)
		}
		if token.text == "{" {
			depth++
		}
		previous = token
	}
	if previous != nil {
		out.WriteByte('\n')
	}
	return out.String()
}
