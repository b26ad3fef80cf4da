package triage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
)

// stagedKinds are the stages that can run without most of the others.
var stagedKinds = []plan.Kind{plan.Preprocess, plan.Cudafe, plan.Cicc, plan.Ptxas}

// moduleID spares a run of cudafe++, whose only gift to cicc is such a name.
const moduleID = "_00000000_10_reduced_cu_00000000"

// leanHeaders define __global__, threadIdx and their kin. They are about a fiftieth of
// cuda_runtime.h, which the front ends spend nine tenths of a small file's time on.
var leanHeaders = []string{"-D__CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__", "-include", "crt/host_defines.h", "-include", "device_launch_parameters.h"}

// plan returns nvcc's plan for the trial's flags, or nil if it cannot be had.
func (t *trial) plan() *plan.Plan {
	command := cmdline.ParseText(slices.Concat(t.words(), t.inputs))
	get, _ := t.lab.plans.LoadOrStore(fmt.Sprintf("%q %q %q", t.program, t.words(), t.inputs), sync.OnceValue(func() *plan.Plan {
		// Other trials share the plan, so this one's cancellation must not end it.
		p, _ := plan.Make(t.lab.lifetime, t.program, command, t.lab.work, proc.Watch{Timeout: t.lab.timeout, MemoryLimit: t.method.memory})
		return p
	}))
	return get.(func() *plan.Plan)()
}

// runStages runs the steps of one kind and those that they read from. Without a plan it runs the command whole.
func (t *trial) runStages() (o outcome, err error) {
	p := t.plan()
	if p == nil {
		return t.runWhole()
	}
	paths := map[*plan.File]string{}
	for i, step := range stepsUpTo(p, t.upTo) {
		dir := filepath.Join(t.scratch, "step"+strconv.Itoa(i))
		err = os.Mkdir(dir, 0o700)
		for _, port := range step.Reads {
			if from, written := paths[port.File]; written {
				err = errors.Join(err, os.Symlink(from, filepath.Join(dir, port.Name)))
			} else {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, port.Name), []byte(moduleID), 0o600))
			}
		}
		if err != nil {
			return outcome{cancelled: true}, err
		}
		for _, port := range step.Writes {
			paths[port.File] = filepath.Join(dir, port.Name)
		}
		args := step.ArgsIn(dir + "/")
		if at := slices.Index(args, "cuda_runtime.h"); t.lean && at > 0 {
			args = slices.Replace(args, at-1, at+1, leanHeaders...)
		}
		t.beginStage(string(step.Kind), step.Arch, "")
		if o, err = t.execute(findProgram(step.Program, p.Getenv("PATH")), args, p.Env); !o.succeeded() {
			break
		}
	}
	return o, err
}

func stepsUpTo(p *plan.Plan, kind plan.Kind) []*plan.Step {
	needed := map[*plan.Step]bool{}
	for _, step := range slices.Backward(p.Steps) {
		if needed[step] = needed[step] || step.Kind == kind; needed[step] {
			for _, port := range step.Reads {
				needed[port.File.By] = needed[port.File.By] || !strings.HasSuffix(port.Name, ".module_id")
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(p.Steps), func(step *plan.Step) bool { return !needed[step] })
}

func findProgram(name, searchPath string) string {
	for _, dir := range filepath.SplitList(searchPath) {
		if path := filepath.Join(dir, name); filepath.Base(name) == name && isFile(path) {
			return path
		}
	}
	return name
}

// stageLines recognise the command that nvcc -v prints before each stage. Go and grep -E both read them.
var stageLines = []struct {
	kind plan.Kind
	line *regexp.Regexp
}{
	{plan.Cudafe, toolLine(`cudafe\+\+`)},
	{plan.Cicc, toolLine("cicc")},
	{plan.Ptxas, toolLine("ptxas")},
	{plan.Fatbinary, toolLine("fatbinary")},
	{plan.Nvlink, toolLine("nvlink")},
	{plan.Preprocess, regexp.MustCompile(` -E `)},
	{plan.Host, regexp.MustCompile(` -c .*\.cudafe1\.cpp`)},
	{plan.Other, regexp.MustCompile(` -c `)},
	{plan.Archive, regexp.MustCompile(` cr `)},
	{plan.Link, regexp.MustCompile(` -o |[-/]OUT:`)},
}

func toolLine(name string) *regexp.Regexp {
	return regexp.MustCompile(`^#\$ ("[^"]*|[^ ]*)` + name + `(\.exe)?"? `)
}

var archInLine = regexp.MustCompile(`-arch[= ]((compute|sm)_\w+)`)
