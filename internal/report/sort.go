package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Order compares two kernels. The nil one leaves them in order of name.
type Order func(a, b *Kernel) int

// ParseOrder reads name, arch, file, or a metric, whose worst come first and unknown last.
func ParseOrder(key string) (Order, error) {
	switch NormalKey(key) {
	case "name", "kernel":
		return nil, nil
	case "arch":
		return func(a, b *Kernel) int { return a.Arch.Compare(b.Arch) }, nil
	case "file":
		return func(a, b *Kernel) int { return strings.Compare(a.File, b.File) }, nil
	}
	metric, err := FindMetric(key)
	if err != nil {
		return nil, fmt.Errorf("%w, and one can also sort by name, arch or file", err)
	}
	return metric.worstFirst, nil
}

func (m *Metric) worstFirst(a, b *Kernel) int {
	x, xKnown := m.Of(a)
	y, yKnown := m.Of(b)
	switch {
	case xKnown && (!yKnown || m.Worse(x, y)):
		return -1
	case yKnown && (!xKnown || m.Worse(y, x)):
		return 1
	}
	return 0
}

// SortBy orders the kernels, and settles ties by name, architecture and file.
func (r *Report) SortBy(order Order) {
	// Names are long, alike and repeated, so each distinct one is sorted once.
	byName := map[string][]*Kernel{}
	for _, k := range r.Kernels {
		byName[k.Name] = append(byName[k.Name], k)
	}
	r.Kernels = r.Kernels[:0]
	for _, name := range slices.SortedFunc(maps.Keys(byName), func(a, b string) int {
		return cmp.Or(strings.Compare(strings.TrimPrefix(a, "void "), strings.TrimPrefix(b, "void ")), len(a)-len(b))
	}) {
		group := byName[name]
		slices.SortStableFunc(group, func(a, b *Kernel) int {
			return cmp.Or(a.Arch.Compare(b.Arch), strings.Compare(a.File, b.File))
		})
		r.Kernels = append(r.Kernels, group...)
	}
	if order != nil {
		slices.SortStableFunc(r.Kernels, order)
	}
}
