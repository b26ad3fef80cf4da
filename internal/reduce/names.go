package reduce

import (
	"strings"

	"github.com/kernkiln/kernkiln/internal/cpp"
)

// declared guesses the names that a statement declares. A wrong guess costs trials, never correctness.
func (ns nodes) declared() []string {
	start := ns.head()
	switch keyword := ns.typeKeyword(); {
	case ns.at(0) == "#define":
		name, _, _ := cpp.SplitDefinition(ns[0].rest)
		return []string{name}
	case !ns.isWord(start) || actions[ns.at(start)] || ns.index("namespace") >= 0 || ns.index("operator") >= 0:
		return nil
	case keyword >= 0:
		return ns[keyword:].declaredByType()
	}
	for i := start; i < len(ns); i++ {
		switch text := ns.at(i); {
		case attributes[text], text == "decltype":
			i++
		case ns.arguments(i) >= 0 && ns.at(i-1) != "." && ns.at(i-1) != "->" && i > start:
			return []string{text}
		case ns.isWord(i):
			next := ns.pastAngles(i + 1)
			if i > start && declaratorEnds[ns.at(next)] {
				return []string{text}
			}
			i = next - 1
		case text != "*" && text != "&" && text != "::" && ns[i].kind != literal:
			return nil
		}
	}
	return nil
}

var declaratorEnds = setOf("= ; , [ {")

// declaredByType returns a type's name, its enumerators, and the name after its braces.
func (ns nodes) declaredByType() []string {
	var names []string
	for i := 1; i < len(ns); i++ {
		switch {
		case ns.isWord(i) && !attributes[ns.at(i)] && (names == nil || ns.at(i+1) == ";"):
			names = append(names, ns.at(i))
		case ns.isGroup(i, "{") && ns.at(0) == "enum":
			for _, enumerator := range ns[i].kids.split(commas) {
				names = append(names, enumerator.at(0))
			}
		}
	}
	return names
}

// mentions calls visit for each identifier, those in directives included.
func (ns nodes) mentions(visit func(name string)) {
	ns.walk(func(list nodes, i int) {
		if list.isWord(i) {
			visit(list.at(i))
		}
		for name := range strings.FieldsFuncSeq(list[i].rest, func(r rune) bool { return r < 0x80 && !cpp.IsIdentifierByte(byte(r)) }) {
			visit(name)
		}
	})
}

func (ns nodes) mentionsAny(names map[string]bool) (found bool) {
	ns.mentions(func(name string) { found = found || names[name] })
	return found
}

// functions returns the names of the functions and function-like things that the file declares outside any class.
func (ns nodes) functions() map[string]bool {
	names := map[string]bool{}
	for _, declaration := range ns.declarations() {
		for _, name := range declaration.declared() {
			if declaration.at(0) == "#define" || declaration.arguments(declaration.index(name)) >= 0 {
				names[name] = true
			}
		}
	}
	return names
}
