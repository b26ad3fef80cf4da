package dropin

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/rtc"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// Record keeps what a run compiled, as plain cubins and PTX that `kernkiln report` reads.
type Record struct {
	// Dir is where the files go, and empty for nowhere.
	Dir string
	// Replace says that the directory is kernkiln's own, and holds only the last run that compiled anything.
	Replace bool
	// Keep holds the cubins in memory, for Report.
	Keep bool

	mu      sync.Mutex
	seen    map[string]bool
	cubins  []rtc.Compiled
	failure error
}

var unsafeInName = regexp.MustCompile(`[^\w+-]+`)

// Add is safe for concurrent use. The same output of the same name is kept once.
func (r *Record) Add(compiled *rtc.Compiled) {
	stem, _, _ := strings.Cut(filepath.Base(compiled.Name), ".")
	stem = unsafeInName.ReplaceAllString(stem, "_")
	name := stem[:min(len(stem), 40)] + "." + digest.Of(compiled.Data).String()[:8] + "." + string(compiled.Kind)
	name = strings.TrimPrefix(name, ".")
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen[name] {
		return
	}
	if r.seen == nil {
		r.seen = map[string]bool{}
		if r.Replace {
			os.RemoveAll(r.Dir)
		}
	}
	r.seen[name] = true
	if r.Keep && compiled.Kind == options.Cubin {
		r.cubins = append(r.cubins, rtc.Compiled{Name: name, Data: compiled.Data, PtxasLog: compiled.PtxasLog})
	}
	if r.Dir != "" && r.failure == nil {
		r.failure = errors.Join(os.MkdirAll(r.Dir, 0o777), atomicfile.Write(filepath.Join(r.Dir, name), compiled.Data, 0o666))
	}
}

// Err says why a file could not be written.
func (r *Record) Err() error { return r.failure }

// Report describes the kernels that were kept.
func (r *Record) Report(ctx context.Context) (*report.Report, error) {
	all := &report.Report{}
	for _, cubin := range r.cubins {
		part, err := report.FromBytes(ctx, cubin.Name, cubin.Data)
		if err != nil {
			return nil, err
		}
		part.FillSpills(cubin.PtxasLog)
		all.Kernels, all.Images = append(all.Kernels, part.Kernels...), append(all.Images, part.Images...)
	}
	return all, nil
}
