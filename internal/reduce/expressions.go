package reduce

import "slices"

// code calls visit with each statement of a function, and each declaration that has a value. It leaves asm alone.
func code(file nodes, visit func(statement nodes)) {
	file.blocks(0, func(depth int, statements []nodes) {
		for _, statement := range statements {
			isDefinition := statement.isGroup(len(statement)-1, "{") && !controls[statement.at(0)] || statement.typeKeyword() >= 0
			holdsAsm := slices.ContainsFunc(statement, func(n *node) bool { return asmKeywords[n.text] })
			if !holdsAsm && !isDefinition && (depth > 0 || statement.assignment() >= 0) {
				visit(statement)
			}
		}
	})
}

// calls calls visit with each call, and the name called. It stays out of braces, whose statements are their own.
func (ns nodes) calls(visit func(call nodes, name string)) {
	for i, n := range ns {
		if end := ns.arguments(i); end >= 0 && ns.at(i-1) != "." && ns.at(i-1) != "->" {
			start := i
			for ns.at(start-1) == "::" && ns.isWord(start-2) {
				start -= 2
			}
			visit(ns[start:end+1], n.text)
		}
		if n.text != "{" {
			n.kids.calls(visit)
		}
	}
}

// foreignCalls puts 0 for the calls of functions that only headers declare, so that the headers can go.
func foreignCalls(file nodes) []edit {
	var edits []edit
	own := file.functions()
	code(file, func(statement nodes) {
		declared := statement.declared()
		statement.calls(func(call nodes, name string) {
			if !slices.Contains(declared, name) && !call.mentionsAny(own) {
				edits = append(edits, edit{call.replaceBy("0")})
			}
		})
	})
	return edits
}

// hoists reduces a statement to one of its calls of the file's own functions.
func hoists(file nodes) []edit {
	var edits []edit
	own := file.functions()
	code(file, func(statement nodes) {
		statement.calls(func(call nodes, name string) {
			if own[name] && statement.at(len(statement)-1) == ";" {
				edits = append(edits, statement[:len(statement)-1].keepOnly(call))
			}
		})
	})
	return edits
}

var (
	operators  = setOf("+ - * / % & | ^ && || == != < > <= >= << ? : = += -= *= /= &= |= ^=")
	separators = setOf(", ;")
)

// eachExpression calls visit with each expression but a literal, and its operands or arguments. It enters those if visit says so.
func eachExpression(file nodes, visit func(expression nodes, parts []nodes) (enter bool)) {
	var descend func(expression nodes)
	within := func(ns nodes) {
		for i, n := range ns {
			if ns.isGroup(i, "(") || ns.isGroup(i, "[") {
				for _, part := range n.kids.split(separators) {
					descend(part)
				}
			}
		}
	}
	descend = func(expression nodes) {
		operands, last := expression.split(operators), len(expression)-1
		var arguments []nodes
		if expression.isGroup(last, "(") {
			arguments = expression[last].kids.split(commas)
		}
		switch {
		case last == 0 && expression[0].kind == literal:
		case len(operands) < 2:
			if visit(expression, arguments) {
				within(expression)
			}
		case visit(expression, operands):
			for _, operand := range operands {
				descend(operand)
			}
		}
	}
	code(file, func(statement nodes) {
		start := max(statement.assignment(), statement.index("return")) + 1
		if start == 0 {
			within(statement)
		} else if values := statement[start:].split(separators); len(values) > 0 {
			within(statement[:start])
			descend(values[0])
		}
	})
}

// zeros puts 0 for the largest expressions that call none of the file's functions. Many can go in one trial.
func zeros(file nodes) []edit {
	var edits []edit
	own := file.functions()
	eachExpression(file, func(expression nodes, _ []nodes) bool {
		callsOwn := expression.mentionsAny(own)
		if !callsOwn {
			edits = append(edits, edit{expression.replaceBy("0")})
		}
		return callsOwn
	})
	return edits
}

// expressions puts 0, or one of its own parts, for an expression.
func expressions(file nodes) []edit {
	var edits []edit
	eachExpression(file, func(expression nodes, parts []nodes) bool {
		edits = append(edits, edit{expression.replaceBy("0")})
		for _, part := range parts {
			edits = append(edits, expression.keepOnly(part))
		}
		return true
	})
	slices.Reverse(edits) // the outer are tried first
	return edits
}

// elements removes members of lists: initializers, enumerators, declarators and template arguments.
func elements(file nodes) []edit {
	var edits []edit
	offer := func(list nodes, first int) {
		parts := list.split(commas)
		for i := first; i < len(parts) && len(parts) > 1; i++ {
			edits = append(edits, edit{removeElement(parts, i)})
		}
	}
	file.blocks(0, func(_ int, statements []nodes) {
		for _, statement := range statements {
			if last := len(statement) - 1; statement.at(last) == ";" {
				offer(statement[:last], 1)
			} else if len(statements) == 1 {
				offer(statement, 0)
			}
		}
	})
	file.walk(func(list nodes, i int) {
		if end := list.pastAngles(i); end > i+2 && list.at(i) == "<" {
			offer(list[i+1:end-1], 1)
		}
	})
	return edits
}
