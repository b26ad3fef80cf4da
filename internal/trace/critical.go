package trace

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// criticalPath returns the stages that the build's end waited for, in order. Within a call
// the record says what each stage waited for. Between calls only the build tool knows,
// so a call is taken to have waited for the last one that ended before it began.
func (b *Build) criticalPath() (path []*span) {
	byEnd := slices.SortedFunc(slices.Values(b.calls), func(x, y *call) int { return cmp.Compare(x.end, y.end) })
	for len(byEnd) > 0 {
		c := byEnd[len(byEnd)-1]
		path = append(path, c.waitedFor()...)
		byEnd = byEnd[:sort.Search(len(byEnd)-1, func(i int) bool { return byEnd[i].end > c.start })]
	}
	slices.Reverse(path)
	return path
}

// waitedFor goes back from a call's last stage, each time to the input that was ready last.
func (c *call) waitedFor() (chain []*span) {
	candidates := make([]int, len(c.spans))
	for i := range candidates {
		candidates[i] = i
	}
	for limit := len(c.spans); ; {
		last := -1
		for _, i := range candidates {
			if i >= 0 && i < limit && (last < 0 || c.spans[i].end >= c.spans[last].end) {
				last = i
			}
		}
		if last < 0 {
			return chain
		}
		if s := &c.spans[last]; s.end > s.start {
			chain = append(chain, s)
		}
		candidates, limit = c.spans[last].After, last
	}
}

// floor is how long a call would take with a core for every stage.
func (c *call) floor() (longest time.Duration) {
	ends := make([]time.Duration, len(c.spans))
	for i, s := range c.spans {
		for _, before := range s.After {
			if before >= 0 && before < i {
				ends[i] = max(ends[i], ends[before])
			}
		}
		ends[i] += s.end - s.start
		longest = max(longest, ends[i])
	}
	return longest
}
