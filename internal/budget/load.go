package budget

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/report"
)

// Load reads the [budget] table or the [[budget]] tables of a kernkiln.toml.
func Load(path string) ([]*Budget, error) {
	var document struct{ Budget any }
	if err := config.DecodeFile(path, &document); err != nil || document.Budget == nil {
		return nil, err
	}
	tables, many := document.Budget.([]any)
	if !many {
		tables = []any{document.Budget}
	}
	var budgets []*Budget
	for i, table := range tables {
		keys, ok := table.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("%s: budget must be a table, as in [[budget]]", path)
		}
		budget, err := New(fmt.Sprintf("budget %d of %s", i+1, filepath.Base(path)), keys)
		if err != nil {
			return nil, fmt.Errorf("%s: budget %d: %w", path, i+1, err)
		}
		if budget.Baseline != "" && !filepath.IsAbs(budget.Baseline) {
			budget.Baseline = filepath.Join(filepath.Dir(path), budget.Baseline)
		}
		budgets = append(budgets, budget)
	}
	return budgets, nil
}

// New makes a budget from the keys of its table.
func New(origin string, keys map[string]any) (*Budget, error) {
	b := &Budget{Origin: origin, Limits: map[*report.Metric]float64{}}
	seen := map[string]bool{}
	for _, spelled := range slices.Sorted(maps.Keys(keys)) {
		key := report.NormalKey(spelled)
		if seen[key] {
			return nil, fmt.Errorf("%s is set twice", key)
		}
		seen[key] = true
		if err := b.set(key, keys[spelled]); err != nil {
			return nil, fmt.Errorf("%s: %w", spelled, err)
		}
	}
	switch {
	case b.Baseline == "" && (seen["hold"] || seen["tolerance"]):
		return nil, errors.New("hold and tolerance need a baseline")
	case b.Baseline == "" && len(b.Limits) == 0:
		return nil, errors.New("it sets no limit and no baseline")
	case b.Hold == nil:
		b.Hold = DefaultHold
	}
	return b, nil
}

// LimitKey is the key that sets a metric's limit.
func LimitKey(metric *report.Metric) string {
	if metric.MoreIsBetter {
		return "min_" + metric.Key
	}
	return "max_" + metric.Key
}

func (b *Budget) set(key string, value any) (err error) {
	text := strings.TrimSpace(fmt.Sprint(value))
	if list, ok := value.([]any); ok {
		if key != "arch" && key != "hold" {
			return errors.New("want one value, not a list; a pattern can be written as 'one|other'")
		}
		text = strings.Trim(fmt.Sprint(list), "[]")
	}
	switch key {
	case "kernel":
		b.Kernel = report.NewPattern(text)
	case "except":
		b.Except = report.NewPattern(text)
	case "file":
		b.File = report.NewPattern(text)
	case "arch":
		b.Archs, err = report.ParseArchs([]string{text})
	case "baseline":
		if b.Baseline = text; text == "" {
			return errors.New("want the path of a saved report or a binary")
		}
	case "tolerance":
		b.Tolerance, err = parseAmount(text, "%")
	case "hold":
		for name := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
			metric, err := report.FindMetric(name)
			if err != nil {
				return err
			}
			b.Hold = append(b.Hold, metric)
		}
		if b.Hold == nil {
			return errors.New("want at least one figure")
		}
	default:
		return b.setLimit(key, text)
	}
	return err
}

func (b *Budget) setLimit(key, text string) error {
	name := strings.TrimPrefix(strings.TrimPrefix(key, "max_"), "min_")
	metric, err := report.FindMetric(name)
	if err != nil {
		return fmt.Errorf("%w, and the other keys are kernel, except, file, arch, baseline, hold and tolerance", err)
	}
	if name != key && key[:4] != LimitKey(metric)[:4] {
		return fmt.Errorf("only %s can be set", LimitKey(metric))
	}
	if _, twice := b.Limits[metric]; twice {
		return fmt.Errorf("%s is set twice", LimitKey(metric))
	}
	limit, err := parseAmount(text, metric.Unit)
	if metric == report.Occupancy && (limit > 100 || limit > 0 && limit <= 1) {
		return errors.New("want a percentage, such as 50")
	}
	b.Limits[metric] = limit
	return err
}

// parseAmount reads a number, which may have its unit: 50%, or 48KB with 1024 bytes to the kilobyte as in CUDA.
func parseAmount(text, unit string) (float64, error) {
	value, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, unit)), 64)
	if err != nil && unit == report.Code.Unit {
		var size int64
		size, err = units.RAMInBytes(text)
		value = float64(size)
	}
	if err != nil || value < 0 || math.IsNaN(value) {
		return 0, fmt.Errorf("want a number from 0 up, not %q", text)
	}
	return value, nil
}
