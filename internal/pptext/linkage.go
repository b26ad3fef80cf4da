package pptext

import (
	"bytes"
	"regexp"
	"strings"
	"unsafe"

	"github.com/kernkiln/kernkiln/internal/cpp"
)

// asString spares a copy of many megabytes. Nothing changes a text once it is made.
func asString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

var (
	transparentScope = regexp.MustCompile(`^((inline )?namespace [\w:]+|extern "C(\+\+)?")$`)
	// notExternal errs towards matching, which costs only a more cautious module id.
	notExternal = regexp.MustCompile(`static|inline|template|const(expr|eval)|weak|typedef|namespace|\b(struct|class|union|enum)\b|=|\[`)
)

// ExternalFunctions returns the declarations of the functions that the source itself defines
// with external linkage. No two objects that link together can share one.
func (t *Text) ExternalFunctions() []string {
	var code []byte
	for line := range Walk(t.Data[t.Body:]) {
		if line.Depth == 0 && !bytes.HasPrefix(line.Text, []byte("#")) {
			code = append(code, line.Text...)
		}
	}
	var functions []string
	start, hidden := 0, 0
	for at := 0; at < len(code); at = cpp.Skip(code, at) {
		switch c := code[at]; {
		case c == '{' && hidden == 0:
			declaration := strings.Join(strings.Fields(string(code[start:at])), " ")
			if !transparentScope.MatchString(declaration) {
				hidden = 1
			}
			if strings.HasSuffix(declaration, ")") && !notExternal.MatchString(declaration) {
				functions = append(functions, declaration)
			}
		case c == '{':
			hidden++
		case c == '}':
			hidden = max(0, hidden-1)
		case c != ';':
			continue
		}
		start = at + 1
	}
	return functions
}

var unnamed = regexp.MustCompile(`^(\s|#.*\n)*([{[]|__attribute)`)

// HasUnnamedNamespace reports whether any file has one. cudafe++ names it after the
// module id, which gives what is in it external linkage.
func (t *Text) HasUnnamedNamespace() bool {
	const keyword = "namespace"
	text := asString(t.Data)
	for at := cpp.IndexIdentifier(text, keyword, 0); at >= 0; at = cpp.IndexIdentifier(text, keyword, at+1) {
		if unnamed.MatchString(text[at+len(keyword):]) {
			return true
		}
	}
	return false
}
