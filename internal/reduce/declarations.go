package reduce

import "slices"

// deepestLevel is the depth of braces from which all statements count as one level.
const deepestLevel = 5

// blocks calls visit with the statements of the file, and of each pair of braces but a namespace's.
func (ns nodes) blocks(depth int, visit func(depth int, statements []nodes)) {
	statements := ns.declarations()
	visit(depth, statements)
	var enter func(ns nodes)
	enter = func(ns nodes) {
		for i, n := range ns {
			if ns.isGroup(i, "{") {
				n.kids.blocks(depth+1, visit)
			} else {
				enter(n.kids)
			}
		}
	}
	for _, statement := range statements {
		enter(statement)
	}
}

// statementsAt offers the statements at a depth, but never a declaration without those after it that use it.
func statementsAt(level int) func(file nodes) choices[[]edit] {
	return func(file nodes) choices[[]edit] {
		var removals []edit
		var lastUses []int
		file.blocks(0, func(depth int, statements []nodes) {
			if min(depth, deepestLevel) != level {
				return
			}
			const several = -1
			declarer := map[string]int{}
			for _, statement := range statements {
				if isConditional(statement[0]) {
					continue
				}
				i := len(removals)
				removals, lastUses = append(removals, edit{statement.remove()}), append(lastUses, i)
				statement.mentions(func(name string) {
					if by, ok := declarer[name]; ok && by != several {
						lastUses[by] = i
					}
				})
				for _, name := range statement.declared() {
					if by, twice := declarer[name]; !twice {
						declarer[name] = i
					} else if declarer[name] = several; by != several {
						lastUses[by] = by
					}
				}
			}
		})
		return choices[[]edit]{len(removals), func(lo, hi int) ([]edit, bool) {
			return removals[lo:hi], slices.Max(lastUses[lo:hi]) < hi
		}}
	}
}

// unwraps puts the body of a namespace, a loop, a condition or a block in its place.
func unwraps(file nodes) []edit {
	var edits []edit
	unwrap := func(statement, body nodes) {
		if len(body) == 1 && body.isGroup(0, "{") {
			body = body[0].kids
		}
		if len(body) > 0 {
			edits = append(edits, statement.keepOnly(body))
		}
	}
	var namespaces func(ns nodes)
	namespaces = func(ns nodes) {
		for _, statement := range ns.statements() {
			if scope := statement.scope(); scope != nil && len(scope.kids) > 0 {
				edits = append(edits, append(statement.keepOnly(scope.kids), qualifiers(file, statement.at(len(statement)-2))...))
				namespaces(scope.kids)
			}
		}
	}
	namespaces(file)
	file.blocks(0, func(_ int, statements []nodes) {
		for _, statement := range statements {
			switch otherwise, condition := statement.index("else"), statement.index("("); {
			case otherwise > 0:
				unwrap(statement, statement[:otherwise])
				unwrap(statement, statement[otherwise+1:])
			case statement.at(0) == "do" || statement.at(0) == "try":
				unwrap(statement, statement[1:min(2, len(statement))])
			case controls[statement.at(0)] && condition > 0:
				unwrap(statement, statement[condition+1:])
			case len(statement) == 1 && statement.isGroup(0, "{"):
				unwrap(statement, statement)
			}
		}
	})
	return edits
}

// qualifiers removes each "name::".
func qualifiers(file nodes, name string) edit {
	var removal edit
	file.walk(func(list nodes, i int) {
		if list.at(i) == name && list.at(i+1) == "::" {
			removal = append(removal, list[i:i+2].remove())
		}
	})
	return removal
}

// parameters removes a parameter from a function, and its argument from every call.
func parameters(file nodes) []edit {
	type parameter struct {
		function string
		place    int
	}
	var edits []edit
	functions, editOf := file.functions(), map[parameter]int{}
	file.walk(func(list nodes, i int) {
		if !functions[list.at(i)] || list.arguments(i) < 0 {
			return
		}
		parts := list[list.arguments(i)].kids.split(commas)
		for place := range parts {
			key := parameter{list.at(i), place}
			if _, known := editOf[key]; !known {
				editOf[key], edits = len(edits), append(edits, nil)
			}
			edits[editOf[key]] = append(edits[editOf[key]], removeElement(parts, place))
		}
	})
	return edits
}

var specifiers = setOf("const constexpr inline static extern explicit virtual override final unsigned " +
	"__host__ __forceinline__ __noinline__ __inline__ __restrict__ __shared__")

// trimmings removes specifiers, attributes, base classes and initializers.
func trimmings(file nodes) []edit {
	var edits []edit
	file.walk(func(list nodes, i int) {
		if attributes[list.at(i)] && list.isGroup(i+1, "(") {
			edits = append(edits, edit{list[i : i+2].remove()})
		} else if specifiers[list.at(i)] || list.isGroup(i, "[") && list[i].kids.isGroup(0, "[") {
			edits = append(edits, edit{list[i : i+1].remove()})
		}
	})
	file.blocks(0, func(_ int, statements []nodes) {
		for _, statement := range statements {
			last, equals, colon, body := len(statement)-1, statement.assignment(), statement.index(":"), statement.index("{")
			if equals > 0 && equals < last && statement.declared() != nil {
				edits = append(edits, edit{statement[equals:last].remove()})
			} else if colon > 0 && body > colon {
				edits = append(edits, edit{statement[colon:body].remove()})
			}
		}
	})
	return edits
}
