package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Metric is one figure of a kernel. Sorting, filters, diffs and budgets all go by the table of these.
type Metric struct {
	Key string
	// Noun names the figure in a sentence, and Unit follows its value.
	Noun, Unit   string
	MoreIsBetter bool
	// Of reports false where the figure is unknown.
	Of      func(*Kernel) (float64, bool)
	aliases []string
}

func maybe[T int64 | float64](figure *T) (float64, bool) {
	if figure == nil {
		return 0, false
	}
	return float64(*figure), true
}

func totalSpills(k *Kernel) (float64, bool) {
	stores, storesKnown := maybe(k.SpillStores)
	loads, loadsKnown := maybe(k.SpillLoads)
	return stores + loads, storesKnown && loadsKnown
}

// The metrics.
var (
	Registers   = &Metric{"registers", "registers", "", false, func(k *Kernel) (float64, bool) { return maybe(&k.Registers) }, []string{"regs"}}
	Stack       = &Metric{"stack", "stack", " bytes", false, func(k *Kernel) (float64, bool) { return maybe(k.Stack) }, nil}
	Spills      = &Metric{"spills", "spills", " bytes", false, totalSpills, []string{"spill"}}
	SpillStores = &Metric{"spill_stores", "spill stores", " bytes", false, func(k *Kernel) (float64, bool) { return maybe(k.SpillStores) }, nil}
	SpillLoads  = &Metric{"spill_loads", "spill loads", " bytes", false, func(k *Kernel) (float64, bool) { return maybe(k.SpillLoads) }, nil}
	Smem        = &Metric{"smem", "shared memory", " bytes", false, func(k *Kernel) (float64, bool) { return maybe(&k.Smem) }, []string{"shared"}}
	Constant    = &Metric{"constant", "constant memory", " bytes", false, func(k *Kernel) (float64, bool) { return maybe(&k.Constant) }, []string{"const"}}
	Local       = &Metric{"local", "local memory", " bytes", false, func(k *Kernel) (float64, bool) { return maybe(&k.Local) }, nil}
	Code        = &Metric{"code_bytes", "code", " bytes", false, func(k *Kernel) (float64, bool) { return maybe(&k.CodeBytes) }, []string{"code", "size"}}
	Occupancy   = &Metric{"occupancy", "occupancy", "%", true, func(k *Kernel) (float64, bool) { return maybe(k.Occupancy) }, []string{"occ"}}

	Metrics = []*Metric{Registers, Stack, Spills, SpillStores, SpillLoads, Smem, Constant, Local, Code, Occupancy}
)

// NormalKey folds the ways in which people type a key.
func NormalKey(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
}

// FindMetric returns the metric with that key.
func FindMetric(key string) (*Metric, error) {
	var keys []string
	for _, metric := range Metrics {
		if metric.Key == NormalKey(key) || slices.Contains(metric.aliases, NormalKey(key)) {
			return metric, nil
		}
		keys = append(keys, metric.Key)
	}
	return nil, fmt.Errorf("there is no figure %q; the figures are %s", key, strings.Join(keys, ", "))
}

// UnknownMark stands for an unknown figure in text.
const UnknownMark = "?"

// Number writes a figure with no needless digits.
func Number(value float64) string {
	if whole := int64(value); float64(whole) == value {
		return integer(whole)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// Text is the kernel's figure without its unit, or UnknownMark.
func (m *Metric) Text(k *Kernel) string {
	if value, ok := m.Of(k); ok {
		return Number(value)
	}
	return UnknownMark
}

// Worse reports whether a is a worse figure than b.
func (m *Metric) Worse(a, b float64) bool { return a != b && (a < b) == m.MoreIsBetter }
