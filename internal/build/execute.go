package build

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/machine"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/sched"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// command is one process of a step.
type command struct {
	// path is the program, and name is what it is told that it is called.
	path, name string
	args       []string
	// cwd is empty for the call's own.
	cwd   string
	env   []string
	stdin []byte
	// minor says that it takes little time and memory, and is not the step's own work.
	minor bool
	// shortcut, if set, is tried first. It reports whether it did the work.
	shortcut func(context.Context, proc.Watch) (output, bool)
}

// output is what a process said, and how it ended.
type output struct {
	proc.Result
	stdout, stderr string
}

func (o output) silent() bool { return o.stdout == "" && o.stderr == "" }

// failure is nil for a process that succeeded.
func (o output) failure() error {
	if o.Status == 0 {
		return nil
	}
	return &failure{o.Result}
}

// execute runs a command in a slot and under the watchdog. One that gives way is run again, and
// so, alone, is one that fails while the kernel is killing for memory. The error is for one that could not be run.
func (b *build) execute(ctx context.Context, n *node, c command) (output, error) {
	request := sched.Request{Priority: n.priority, Brief: c.minor, Crowding: func() bool { return b.mayCrowd(n) }}
	if !c.minor {
		request.Memory, request.Repeatable = b.expectedMemory(n), n.Kind != plan.Archive // ar writes in place
	}
	for {
		queued := time.Now()
		resume := n.expected.Pause()
		slot, err := b.Scheduler.Acquire(ctx, request)
		if err != nil {
			return output{}, err
		}
		if !c.minor {
			b.nodes[n.index].started.Store(true)
		}
		began, kills := time.Now(), machine.OutOfMemoryKills()
		killedForMemory := func() bool { return !request.Alone && machine.OutOfMemoryKills() > kills }
		watch := b.watch(n, c.minor)
		watch.Started = slot.Started
		watch.Excused = func() bool { return killedForMemory() || b.Work.Lacks(workdir.Elbowroom) != nil }
		end := b.Console.begin(filepath.Base(watch.Subject) + " " + n.Label())
		out, err := b.start(slot.Context(), c, watch)
		end()
		resume()
		slot.Release()
		n.account(out, began.Sub(b.Call.Start), began.Sub(queued), c.minor)
		if memory := slot.GaveWay(); memory > 0 && out.Ended == proc.Cancelled {
			request.Memory, c.shortcut = memory, nil
			continue
		}
		if err == nil && out.Ended == 0 {
			err = b.checkRoom(out)
		}
		if err != nil || out.Status == 0 || out.Ended != 0 || !killedForMemory() {
			return out, err
		}
		b.Console.Say("kernkiln: " + watch.Subject + ": " + watch.Stage + " failed while the machine was out of memory, and runs again alone.")
		request.Alone = true
	}
}

// mayCrowd is true of a stage that would otherwise be left to run alone: a pass of the preprocessor, or the last long one.
func (b *build) mayCrowd(n *node) bool {
	if n.Kind == plan.Preprocess {
		return !slices.ContainsFunc(b.nodes, b.history.isNewCicc) // whose chain is then the only long one
	}
	isLong := func(n *node) bool { return n.Kind == plan.Cudafe || n.Kind == plan.Cicc || n.Kind == plan.Host }
	return isLong(n) && !slices.ContainsFunc(b.nodes, func(other *node) bool { return isLong(other) && other.index != n.index && !other.started.Load() })
}

// checkRoom believes neither a failure nor a success on a full disk, since not every tool checks its writes.
func (b *build) checkRoom(out output) error {
	switch {
	case out.Status == 0:
		return workError(b.Work.Lacks(1))
	case strings.Contains(out.stderr, "No space left on device"):
		return workError(syscall.ENOSPC)
	}
	return workError(b.Work.Lacks(workdir.Elbowroom))
}

func (b *build) start(ctx context.Context, c command, watch proc.Watch) (output, error) {
	if c.shortcut != nil {
		if out, ok := c.shortcut(ctx, watch); ok {
			return out, nil
		}
	}
	var stdout, stderr bytes.Buffer
	cmd := &exec.Cmd{Path: c.path, Args: append([]string{c.name}, c.args...), Dir: c.cwd, Env: slices.Concat(b.env, c.env), Stdout: &stdout, Stderr: &stderr}
	if c.cwd != "" && !filepath.IsAbs(c.path) {
		cmd.Path = filepath.Join(b.Call.Cwd, c.path)
		cmd.Args[0] = cmd.Path
	}
	if c.stdin != nil {
		cmd.Stdin = bytes.NewReader(c.stdin)
	}
	result, err := proc.Run(ctx, cmd, watch)
	if err != nil {
		err = plan.Unsupportedf("tool-not-started", "%v", err)
	}
	return output{result, stdout.String(), stderr.String()}, err
}

func (b *build) watch(n *node, minor bool) proc.Watch {
	watch := b.Watch
	watch.Stage, watch.Subject = n.Label(), strings.Join(b.Call.Command.Outputs(), " ")
	if n.Source >= 0 {
		watch.Subject = b.plan.Sources[n.Source]
	}
	if !minor {
		watch.Usual = b.history.Steps[n.id()].Wall
	}
	return watch
}

func (n *node) account(out output, start, queued time.Duration, minor bool) {
	r := &n.record
	r.CPU += out.CPU
	if minor && out.Status == 0 {
		return
	}
	if r.Origin != journal.Ran {
		r.Origin, r.Start, r.Saved = journal.Ran, start, 0
	}
	r.Queued, r.Wall, r.Peak, r.Status = r.Queued+queued, r.Wall+out.Wall, max(r.Peak, out.Peak), out.Status
}

// stepDir makes a directory with a link to each file that the step reads, and returns it with its final slash.
func (b *build) stepDir(reads ...plan.Port) (string, error) {
	dir, err := os.MkdirTemp(b.Work.Path, "")
	dir += "/"
	for _, port := range reads {
		if err == nil {
			err = linkOrCopy(b.artifact(port).path, dir+port.Name)
		}
	}
	return dir, workError(err)
}

func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	data, err := os.ReadFile(from) // not every file system has hard links
	return errors.Join(err, os.WriteFile(to, data, 0o600))
}

// ReasonNoRoom is the reason for a call whose work directory could not be written.
const ReasonNoRoom = "work-directory-failed"

func workError(err error) error {
	if err == nil {
		return nil
	}
	return plan.Unsupportedf(ReasonNoRoom, "%v", err)
}

// rewrite replaces a file without writing through its hard links.
func rewrite(path string, data []byte) error {
	os.Remove(path)
	return workError(os.WriteFile(path, data, 0o600))
}
