package reduce

import (
	"slices"
	"strings"
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	typeKeywords = setOf("struct class union enum")
	controls     = setOf("if else for while do switch try catch")
	asmKeywords  = setOf("asm __asm __asm__")
	// attributes take parentheses, yet declare and call nothing.
	attributes = setOf("__attribute__ __declspec alignas __align__ __launch_bounds__ __maxnreg__ __cluster_dims__ noexcept throw")
	// actions start a statement that declares nothing.
	actions = setOf("if else for while do switch try return goto case delete throw static_assert asm __asm __asm__")
)

// at returns the text of a node, or empty outside the list.
func (ns nodes) at(i int) string {
	if i < 0 || i >= len(ns) {
		return ""
	}
	return ns[i].text
}

func (ns nodes) index(text string) int {
	return slices.IndexFunc(ns, func(n *node) bool { return n.text == text })
}

func (ns nodes) isGroup(i int, bracket string) bool {
	return ns.at(i) == bracket && ns[i].kind == group
}

func (ns nodes) isWord(i int) bool { return i >= 0 && i < len(ns) && ns[i].kind == word }

// walk visits every node at every depth, as a place in its list.
func (ns nodes) walk(visit func(list nodes, i int)) {
	for i, n := range ns {
		visit(ns, i)
		n.kids.walk(visit)
	}
}

// pastAngles returns the index after the template arguments or launch configuration
// that start at i. It returns i if none do, and guesses where "<" may be a comparison.
func (ns nodes) pastAngles(i int) int {
	const longest = 1000
	if ns.at(i) != "<" && ns.at(i) != "<<<" {
		return i
	}
	depth := 0
	for j := i; j < min(len(ns), i+longest) && ns.at(j) != ";"; j++ {
		switch ns.at(j) {
		case "<", "<<<":
			depth += len(ns.at(j))
		case ">":
			if depth--; depth == 0 {
				return j + 1
			}
		}
	}
	return i
}

// arguments returns the index of the parentheses that follow the name at i, or -1.
func (ns nodes) arguments(i int) int {
	if !ns.isWord(i) || actions[ns.at(i)] || attributes[ns.at(i)] {
		return -1
	}
	if at := ns.pastAngles(ns.pastAngles(i + 1)); ns.isGroup(at, "(") {
		return at
	}
	return -1
}

// split returns the parts between separators, which do not count within template arguments.
func (ns nodes) split(separators map[string]bool) []nodes {
	var parts []nodes
	start := 0
	for i := 0; i <= len(ns); i++ {
		if i == len(ns) || separators[ns.at(i)] {
			if i > start {
				parts = append(parts, ns[start:i])
			}
			start = i + 1
		} else if ns.isWord(i) {
			i = ns.pastAngles(ns.pastAngles(i+1)) - 1
		}
	}
	return parts
}

var commas = setOf(",")

// statements splits a file or a block into its declarations, statements, labels and directives.
func (ns nodes) statements() []nodes {
	var list []nodes
	for len(ns) > 0 {
		length := ns.statementLength()
		list, ns = append(list, ns[:length]), ns[length:]
	}
	return list
}

var (
	labels = setOf("public private protected case default")
	// continuations are what may follow a closing brace within one statement.
	continuations = setOf("; , { ( . else catch")
)

func (ns nodes) statementLength() int {
	if ns[0].kind == directive {
		return 1
	}
	for i, n := range ns {
		next := ns.at(i + 1)
		switch {
		case n.text == ":" && labels[ns.at(0)]:
			return i + 1
		case n.text == ";" && next != "else":
			return i + 1
		case !ns.isGroup(i, "{"), continuations[next], next == "while" && ns.at(0) == "do":
		case controls[ns.at(0)] || ns[:i].typeKeyword() < 0 && ns[:i].assignment() < 0:
			return i + 1
		}
	}
	return len(ns)
}

// head returns the index at which a declaration starts, after any template<…>.
func (ns nodes) head() int {
	i := 0
	for ns.at(i) == "template" && ns.pastAngles(i+1) > i+1 {
		i = ns.pastAngles(i + 1)
	}
	return i
}

// typeKeyword returns the index of struct or its kin in a declaration that is not a function's, or -1.
func (ns nodes) typeKeyword() int {
	found := -1
	for i := ns.head(); i < len(ns) && ns.at(i) != "{" && ns.at(i) != ":"; i++ {
		if typeKeywords[ns.at(i)] {
			found = i
		} else if ns.arguments(i) >= 0 {
			return -1
		}
	}
	return found
}

// assignment returns the index of the "=" that gives a statement its value, or -1.
func (ns nodes) assignment() int {
	for i := ns.head(); i < len(ns); i++ {
		if ns.at(i) == "=" && ns.at(i-1) != "operator" {
			return i
		}
	}
	return -1
}

// scope returns the braces of a namespace or of extern "C", or nil.
func (ns nodes) scope() *node {
	last := len(ns) - 1
	if ns.isGroup(last, "{") && (ns.at(0) == "namespace" || ns.at(1) == "namespace" || ns.at(0) == "extern" && last == 2) {
		return ns[last]
	}
	return nil
}

// declarations is statements, with each namespace's own in its place.
func (ns nodes) declarations() []nodes {
	var list []nodes
	for _, statement := range ns.statements() {
		if scope := statement.scope(); scope != nil && len(scope.kids) > 0 {
			list = append(list, scope.kids.declarations()...)
		} else {
			list = append(list, statement)
		}
	}
	return list
}
