package reduce

import "strings"

func includes(file nodes) []edit {
	var edits []edit
	file.walk(func(list nodes, i int) {
		if list.at(i) == "#include" {
			edits = append(edits, edit{list[i : i+1].remove()})
		}
	})
	return edits
}

func isConditional(n *node) bool {
	return strings.HasPrefix(n.text, "#if") || strings.HasPrefix(n.text, "#el") || n.text == "#endif"
}

// conditionals returns the directives of each #if, up to its #endif.
func conditionals(file nodes) []nodes {
	var closed, open []nodes
	file.walk(func(list nodes, i int) {
		switch n, top := list[i], len(open)-1; {
		case strings.HasPrefix(n.text, "#if"):
			open = append(open, nodes{n})
		case !isConditional(n) || top < 0:
		case n.text == "#endif":
			closed, open = append(closed, append(open[top], n)), open[:top]
		default:
			open[top] = append(open[top], n)
		}
	})
	return closed
}

// deadBranches removes a whole conditional.
func deadBranches(file nodes) []edit {
	var edits []edit
	for _, conditional := range conditionals(file) {
		edits = append(edits, edit{conditional.remove()})
	}
	return edits
}

// branches puts one branch of a conditional in its place.
func branches(file nodes) []edit {
	var edits []edit
	for _, conditional := range conditionals(file) {
		for i := 1; i < len(conditional); i++ {
			edits = append(edits, edit{conditional[:i].remove(), conditional[i:].remove()})
		}
	}
	return edits
}
