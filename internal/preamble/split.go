// Package preamble lets gcc preprocess a source's leading includes once. Their text is
// kept, and later only the body is preprocessed, under the macros that they left defined.
package preamble

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cpp"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

// Source is a file split after its leading includes. Both parts are given to gcc on standard
// input, so a header that lies beside the file is named by its path from the current directory.
type Source struct {
	// Head holds the directives alone, so that files with other names and comments share it.
	Head string

	path     string
	text     []byte
	bodyLine int
	rawHead  []byte
	body     []byte
	// renumbered says that the body has a #line, after which its text cannot be told from the head's.
	renumbered bool
}

var (
	headDirectives = []string{"include", "define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif", "pragma", "error"}
	// oddText is what gcc reads differently from package cpp: trigraphs, a lone CR, and NUL.
	oddText = regexp.MustCompile(`\?\?[=/'()!<>-]|\r[^\n]|\x00`)
)

// Split reads a source. It fails where the two parts might not mean what the whole does.
func Split(path string) (*Source, bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	text, err := os.ReadFile(path)
	text = bytes.TrimPrefix(text, []byte(cpp.BOM))
	if err != nil || (bytes.ContainsAny(text, "\r\x00") || bytes.Contains(text, []byte("??"))) && oddText.Match(text) {
		return nil, false
	}
	if dir, _ := filepath.Split(path); !canMove(inputs.Scan(text), dir) {
		return nil, false
	}
	return splitAfter(headLength(text), path, text), true
}

// Prelude returns the source split before its first line. That head is only what the flags include, so all sources share it.
func (s *Source) Prelude() *Source { return splitAfter(0, s.path, s.text) }

// splitAfter makes a head of that many directives.
func splitAfter(count int, path string, text []byte) *Source {
	dir, _ := filepath.Split(path)
	lines := slices.Collect(cpp.Directives(text))
	s := &Source{path: path, text: text, bodyLine: 1}
	if count > 0 {
		s.rawHead = text[:lines[count-1].End]
		s.bodyLine += bytes.Count(s.rawHead, []byte("\n"))
		if !bytes.HasSuffix(s.rawHead, []byte("\n")) {
			s.bodyLine++
		}
	}
	// A pragma reaches the text with its line, so such a head serves only files laid out alike.
	numbered := slices.ContainsFunc(lines[:count], func(l cpp.Line) bool { return l.Name == "pragma" || strings.Contains(l.Rest, "__LINE__") })
	var head strings.Builder
	for _, line := range lines[:count] {
		if numbered {
			fmt.Fprintf(&head, "#line %d\n", 1+bytes.Count(text[:line.End-1], []byte("\n")))
		}
		fmt.Fprintf(&head, "#%s %s\n", line.Name, moved(line, dir))
	}
	s.Head = head.String()
	from := len(s.rawHead)
	for _, line := range lines[count:] {
		s.renumbered = s.renumbered || line.Name == "line" || line.Name != "" && line.Name[0] <= '9'
		if rest := moved(line, dir); rest != line.Rest {
			s.body = append(append(s.body, text[from:line.Start]...), "#include "+rest...)
			s.body = append(s.body, strings.Repeat("\n", bytes.Count(text[line.Start:line.End], []byte("\n")))...)
			from = line.End
		}
	}
	s.body = append(s.body, text[from:]...)
	return s
}

// headLength counts the directives up to the last include, or the #endif around it, before any code.
func headLength(text []byte) int {
	length, count, depth, pending := 0, 0, 0, false
	for line := range cpp.Lines(text) {
		if !line.IsDirective || !slices.Contains(headDirectives, line.Name) {
			break
		}
		count++
		switch {
		case strings.HasPrefix(line.Name, "if"):
			depth++
		case line.Name == "endif":
			depth--
		case line.Name == "include":
			pending = true
		}
		if pending && depth == 0 {
			length, pending = count, false
		}
	}
	return length
}

// canMove reports whether the source's look-ups can be restated from the current directory.
func canMove(source *inputs.Source, dir string) bool {
	if source.Stateful || source.IncludeNext || source.Once {
		return false
	}
	return dir == "" || !source.ComputedInclude && !strings.ContainsAny(dir, "\"\n") &&
		!slices.ContainsFunc(source.Lookups, func(l inputs.Lookup) bool {
			if !l.Quoted || filepath.IsAbs(l.Name) {
				return false
			}
			beside, here := isFile(dir+l.Name), isFile(l.Name)
			return l.Everywhere && beside != here || here && !beside
		})
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func moved(line cpp.Line, dir string) string {
	name, quoted := strings.CutPrefix(line.Rest, `"`)
	name, _, _ = strings.Cut(name, `"`)
	if line.Name != "include" || !quoted || filepath.IsAbs(name) || !isFile(dir+name) {
		return line.Rest
	}
	return `"` + dir + line.Rest[1:]
}

// sourceMark stands for the source's name in a kept head.
const sourceMark = "\x00"

func (s *Source) marker() []byte { return []byte(`"` + pptext.Escape(s.path) + `"`) }

// HeadText returns the part of the whole source's preprocessed text that its head made, without
// the source's name, and the length of that part.
func (s *Source) HeadText(whole []byte) (text []byte, length int, ok bool) {
	if s.renumbered {
		return nil, 0, false
	}
	name, end := pptext.Escape(s.path), len(whole)
	// An entering marker names the header; the place of its #include is that of the line before it.
	file, number, depth := "", 0, 0
	for line := range pptext.Walk(whole) {
		if line.Enters && depth == 0 && file == name && number >= s.bodyLine ||
			!line.IsMarker && line.Depth == 0 && line.File == name && line.Number >= s.bodyLine {
			end = line.Offset
			break
		}
		if file, number, depth = line.File, line.Number, line.Depth; !line.IsMarker {
			number++
		} else if line.Depth == 0 && file == name && number >= s.bodyLine && !line.Leaves {
			end = line.Offset
			break
		}
	}
	head := whole[:end]
	return bytes.ReplaceAll(head, s.marker(), []byte(sourceMark)), end, !bytes.Contains(pptext.Literals(head), []byte(name+`"`)) && !bytes.Contains(head, []byte(sourceMark))
}

// BodyInput is what to preprocess under the saved macros. The head is there, skipped,
// for the warnings that its comments may give.
func (s *Source) BodyInput(headText []byte) []byte {
	// gcc breaks lines where tokens turn to or from a system header's, so the last one's kind is repeated.
	last := ";"
	if endsInSystemHeader(headText) {
		last = systemToken
	}
	return slices.Concat([]byte("#if 0\n"), s.rawHead, fmt.Appendf(nil, "\n#endif\n%s\n#line %d %s\n", last, s.bodyLine, s.marker()), s.body)
}

// endsInSystemHeader finds the last token, and the marker before it.
func endsInSystemHeader(text []byte) bool {
	inToken := false
	for len(text) > 0 {
		start := bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
		line := text[start:]
		if inToken && bytes.HasPrefix(line, []byte("# ")) {
			return bytes.Contains(line[bytes.LastIndexByte(line, '"')+1:], []byte("3"))
		}
		inToken = inToken || line[0] != '#' && len(bytes.TrimSpace(line)) > 0
		text = text[:start]
	}
	return false
}

// BodyText returns what gcc made of BodyInput, from the body on.
func (s *Source) BodyText(output []byte) ([]byte, bool) {
	at := bytes.Index(output, fmt.Appendf(nil, "\n# %d %s\n", s.bodyLine, s.marker()))
	return output[at+1:], at >= 0
}

// Join returns the text that preprocessing the whole source would have given.
func (s *Source) Join(headText, bodyText []byte) []byte {
	parts := bytes.Split(headText, []byte(sourceMark))
	last := len(parts) - 1
	parts[last] = slices.Concat(parts[last], bodyText)
	return bytes.Join(parts, s.marker())
}
