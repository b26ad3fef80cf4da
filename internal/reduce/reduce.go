// Package reduce shrinks a list, or CUDA C++ source along its syntax, while a test still passes.
//
// It has no full parser, because its input may be invalid, full of macros, or use CUDA's
// extensions. It knows brackets, statements and declared names, and the compiler judges the rest.
// It never edits within a literal or an asm statement, which a compiler does not check.
package reduce

import "context"

// pass offers changes to a file: the edits that take its choices from lo up to hi.
type pass struct {
	bulk  bool
	offer func(file nodes) choices[[]edit]
}

// each makes a pass of edits that do not depend on each other.
func each(bulk bool, find func(file nodes) []edit) pass {
	return pass{bulk, func(file nodes) choices[[]edit] {
		edits := find(file)
		return choices[[]edit]{len(edits), func(lo, hi int) ([]edit, bool) { return edits[lo:hi], true }}
	}}
}

// passes go from the coarse to the fine. Includes recur, because each that goes makes every later trial faster.
var passes = func() []pass {
	dropIncludes := each(true, includes)
	list := []pass{{true, roots}, dropIncludes, each(true, deadBranches), each(true, foreignCalls)}
	for depth := range deepestLevel + 1 {
		list = append(list, pass{true, statementsAt(depth)})
	}
	return append(list,
		each(false, hoists), each(true, zeros), each(true, parameters), dropIncludes, pass{true, roots},
		each(false, unwraps), each(false, branches), each(true, elements), each(false, expressions), each(true, trimmings))
}()

// Source returns the smallest text that it finds before ctx is done. The text given must pass the test.
// If the compiler blames a line, counted from 1, the search starts from what that line needs.
func Source(ctx context.Context, search Search[string], text string, blamedLine int) string {
	clean, starts := tidy, append(focus(text, blamedLine), tidy(text))
	if first := search.First(ctx, starts); first < 0 {
		clean = func(text string) string { return text } // the failure needs a comment or the layout
	} else if text = starts[first]; search.Improved != nil {
		search.Improved(text)
	}
	// It ends when every pass in a row has found nothing.
	for turn, idle := 0, 0; idle < len(passes) && ctx.Err() == nil; turn++ {
		current := passes[turn%len(passes)]
		var improved bool
		text, improved = search.sweep(ctx, text, current.bulk, func(text string) choices[string] {
			offered := current.offer(nest(tokenize(text)))
			return choices[string]{offered.count, func(lo, hi int) (string, bool) {
				edits, worthIt := offered.without(lo, hi)
				if !worthIt {
					return "", false
				}
				candidate := clean(apply(text, edits))
				return candidate, candidate != text
			}}
		})
		if idle++; improved {
			idle = 0
		}
	}
	return text
}
