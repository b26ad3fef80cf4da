package build

import (
	"strings"
	"sync"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/inputs"
)

// evidence is all that the steps have learnt of what the whole call depends on.
type evidence struct {
	mu         sync.Mutex
	sets       []*inputs.Set
	conditions []string
	// doubt says why the call cannot be stored whole.
	doubt          string
	stdout, stderr strings.Builder
}

// observe adds what a step read. A nil set is one that could not be made, for the reason given.
func (e *evidence) observe(set *inputs.Set, otherwise string) {
	if set == nil {
		e.distrust(otherwise)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sets = append(e.sets, set)
}

// record adds what a recorder saw, and returns it unless it is in doubt.
func (e *evidence) record(recorder *inputs.Recorder) *inputs.Set {
	set, err := recorder.Set()
	e.observe(set, "")
	if err != nil {
		e.distrust(err.Error())
		return nil
	}
	return set
}

func (e *evidence) distrust(why string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.doubt == "" {
		e.doubt = why
	}
}

// tie makes the result hold only while the named conditions do.
func (e *evidence) tie(conditions ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.conditions = append(e.conditions, conditions...)
}

var conditionOf = map[string]string{anchor.Root: call.AtRoot, anchor.Cwd: call.AtCwd, anchor.Toolkit: call.AtToolkit}

// anchorsIn returns the condition of each anchored directory for which holds is true.
func (b *build) anchorsIn(holds func(dir string) bool) []string {
	var conditions []string
	for _, a := range b.Call.World.Anchors {
		if holds(a.Dir) {
			conditions = append(conditions, conditionOf[a.Name])
		}
	}
	return conditions
}

// places returns the conditions of a result that has file names in it.
func (b *build) places() []string {
	if b.paths.trimming {
		return []string{call.AtToolkit}
	}
	return []string{call.AtToolkit, call.AtRoot, call.AtCwd}
}

// valuesOf spells out conditions for a key.
func (b *build) valuesOf(conditions []string) []string {
	var values []string
	for _, name := range conditions {
		values = append(values, b.Call.World.Value(name))
	}
	return values
}

// observeCall records what went into the plan itself.
func (b *build) observeCall() {
	driver, err := b.finder.Driver(b.Call.Compiler, b.plan.Getenv("_HERE_"))
	if err != nil {
		b.evidence.distrust(err.Error())
		return
	}
	b.evidence.observe(driver.Inputs, "nvcc was being replaced")
	recorder := b.Call.World.Record(b.Call.Began)
	for _, path := range b.plan.ResponseFiles {
		recorder.File(path)
	}
	b.evidence.record(recorder)
	// The words of these are in the key, so it is enough that nvcc read the same ones.
	recorder = b.Call.World.Record(b.Call.Began)
	for path := range b.Call.Command.Verbatim {
		if !strings.HasPrefix(path, "$") {
			recorder.File(path)
		}
	}
	if _, err := recorder.Set(); err != nil {
		b.evidence.distrust(err.Error())
	}
	for _, name := range b.plan.Variables {
		b.evidence.tie(inputs.Variable(name))
	}
}
