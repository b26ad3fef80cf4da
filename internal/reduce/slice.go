package reduce

import (
	"slices"
	"strings"
)

// uses is the graph of a file's declarations, by the names that each declares and mentions.
type uses struct {
	declarations []nodes
	declares     [][]string
	needs        [][]string
	declarers    map[string][]int
}

func usesOf(file nodes) *uses {
	u := &uses{declarations: file.declarations(), declarers: map[string][]int{}}
	for i, declaration := range u.declarations {
		u.declares = append(u.declares, declaration.declared())
		for _, name := range u.declares[i] {
			u.declarers[name] = append(u.declarers[name], i)
		}
	}
	u.needs = make([][]string, len(u.declarations))
	for i, declaration := range u.declarations {
		declaration.mentions(func(name string) {
			if u.declarers[name] != nil {
				u.needs[i] = append(u.needs[i], name)
			}
		})
	}
	return u
}

// isFixed reports whether a declaration is a directive that slicing leaves to other passes.
func (u *uses) isFixed(i int) bool {
	return u.declarations[i][0].kind == directive && u.declares[i] == nil
}

// slice removes every declaration but the wanted ones and what they need.
func (u *uses) slice(wanted []int) edit {
	queue := slices.Clone(wanted)
	for i := range u.declarations {
		if u.isFixed(i) {
			queue = append(queue, i)
		}
	}
	kept, reached := make([]bool, len(u.declarations)), map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if kept[queue[0]] {
			continue
		}
		kept[queue[0]] = true
		for _, name := range u.needs[queue[0]] {
			if !reached[name] {
				reached[name], queue = true, append(queue, u.declarers[name]...)
			}
		}
	}
	var removal edit
	for i, declaration := range u.declarations {
		if !kept[i] {
			removal = append(removal, declaration.remove())
		}
	}
	return removal
}

// roots offers the kernels and whatever else nothing uses. With each goes all that only it needed.
func roots(file nodes) choices[[]edit] {
	u, used := usesOf(file), map[string]bool{}
	for i, needs := range u.needs {
		for _, name := range needs {
			used[name] = used[name] || !slices.Contains(u.declares[i], name)
		}
	}
	var offered []int
	for i, declaration := range u.declarations {
		isUsed := slices.ContainsFunc(u.declares[i], func(name string) bool { return used[name] })
		if !u.isFixed(i) && (!isUsed || declaration.index("__global__") >= 0) {
			offered = append(offered, i)
		}
	}
	return choices[[]edit]{len(offered), func(lo, hi int) ([]edit, bool) {
		return []edit{u.slice(slices.Concat(offered[:lo], offered[hi:]))}, true
	}}
}

// unlessUsed are the specifiers with which a function is compiled only if something calls it.
var unlessUsed = setOf("inline static __inline__ __forceinline__")

// focus returns the slice of the declaration that holds a line: without the includes, and then with them.
func focus(text string, line int) []string {
	offset := 0
	for content := range strings.Lines(text) {
		if line--; line == 0 {
			offset += len(content) - len(strings.TrimLeft(content, " \t"))
			break
		}
		offset += len(content)
	}
	file := nest(tokenize(text))
	u := usesOf(file)
	at := slices.IndexFunc(u.declarations, func(declaration nodes) bool { return declaration.remove().end > offset })
	if at < 0 {
		return nil
	}
	slice := u.slice([]int{at})
	for _, n := range u.declarations[at] {
		if unlessUsed[n.text] {
			slice = append(slice, nodes{n}.remove())
		}
	}
	return slices.Compact([]string{tidy(apply(text, append(includes(file), slice))), tidy(apply(text, []edit{slice}))})
}
