package cmdline

import "strings"

// Split is the first command of a line of text, as words. Variables are left as they were written.
type Split struct {
	Words []string
	// Rest starts at the operator that ended the command, such as && or >.
	Rest string
	// Unclosed says that the line ended within quotes.
	Unclosed bool
}

type splitter struct {
	Split
	word   []byte
	inWord bool
}

func (s *splitter) add(text string) { s.word, s.inWord = append(s.word, text...), true }

func (s *splitter) endWord() {
	if s.inWord {
		s.Words, s.word, s.inWord = append(s.Words, string(s.word)), s.word[:0], false
	}
}

func (s *splitter) end(rest string) Split {
	if descriptor := string(s.word); !strings.HasPrefix(rest, ">") || descriptor != "1" && descriptor != "2" {
		s.endWord()
	}
	s.Rest = rest
	return s.Split
}

// SplitWindows splits as the Microsoft C runtime does, up to the first of cmd's operators.
// A backslash is special only before a quote, so paths keep theirs.
func SplitWindows(line string) Split {
	var s splitter
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\':
			after := strings.TrimLeft(line[i:], `\`)
			count := len(line) - i - len(after)
			if !strings.HasPrefix(after, `"`) {
				s.add(line[i : i+count])
				i += count - 1
			} else {
				s.add(line[i:i+count/2] + after[:count%2])
				i += count - 1 + count%2
			}
		case c == '"' && s.Unclosed && strings.HasPrefix(line[i+1:], `"`):
			s.add(`"`)
			i++
		case c == '"':
			s.Unclosed, s.inWord = !s.Unclosed, true
		case s.Unclosed:
			s.add(line[i : i+1])
		case c == ' ' || c == '\t':
			s.endWord()
		case strings.IndexByte("&|<>", c) >= 0:
			return s.end(line[i:])
		default:
			s.add(line[i : i+1])
		}
	}
	return s.end("")
}

// SplitPOSIX splits as sh does, up to the first operator or comment. Unlike a shell's parser,
// it expands nothing and takes a line that was cut short, as the lines of logs are.
func SplitPOSIX(line string) Split {
	var s splitter
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			s.add(line[i : i+1])
		case c == '\\' && i+1 < len(line) && (quote == 0 || strings.IndexByte("\"\\$`", line[i+1]) >= 0):
			i++
			s.add(line[i : i+1])
		case c == '`' || strings.HasPrefix(line[i:], "$("):
			length := substitutionLength(line[i:])
			s.add(line[i : i+length])
			i += length - 1
		case quote != 0:
			s.add(line[i : i+1])
		case c == '"' || c == '\'':
			quote, s.inWord = c, true
		case c == ' ' || c == '\t':
			s.endWord()
		case strings.IndexByte("&|<>;)", c) >= 0, c == '#' && !s.inWord:
			return s.end(line[i:])
		default:
			s.add(line[i : i+1])
		}
	}
	s.Unclosed = quote != 0
	return s.end("")
}

// substitutionLength measures the `…` or $(…) that starts text.
func substitutionLength(text string) int {
	depth := 0
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '(':
			depth++
		case ')':
			depth--
		}
		if text[0] == '`' && text[i] == '`' || text[0] == '$' && depth == 0 {
			return i + 1
		}
	}
	return len(text)
}

// SplitResponseFile splits the text of an @file as gcc does.
func SplitResponseFile(text string) []string { return splitFile(text, `"'`, " \t\r\n\v\f") }

// splitFile splits a file of arguments, in which a backslash escapes any byte, even within quotes.
func splitFile(text, quotes, spaces string) []string {
	var s splitter
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			s.add(text[i : i+1])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && strings.IndexByte(quotes, c) >= 0:
			quote, s.inWord = c, true
		case quote == 0 && strings.IndexByte(spaces, c) >= 0:
			s.endWord()
		default:
			s.add(text[i : i+1])
		}
	}
	return s.end("").Words
}

// SplitList splits a list's value at the commas that are neither quoted, escaped nor in brackets.
func SplitList(value string) []string {
	var items []string
	start, quoted, brackets := 0, false, 0
	for i := 0; i < len(value); i++ {
		switch value[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		case '[':
			brackets++
		case ']':
			brackets--
		case ',':
			if !quoted && brackets <= 0 {
				items, start = append(items, value[start:i]), i+1
			}
		}
	}
	return append(items, value[start:])
}

// JoinShell spells words so that a POSIX shell reads each back as it is.
func JoinShell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+/.,:@%") != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
