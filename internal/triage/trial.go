package triage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/machine"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// lab runs trials, each in a directory of its own, and runs none twice.
type lab struct {
	work    *workdir.Dir
	timeout time.Duration
	// abort ends lifetime, and so the triage, when a trial cannot be run at all, as on a full disk.
	lifetime context.Context
	abort    context.CancelCauseFunc

	trials   atomic.Int64
	outcomes sync.Map
	plans    sync.Map
}

// method is how a trial is run.
type method struct {
	memory int64
	// A stage named hasty gets less than the timeout: patience times a multiple of the time before it.
	hasty    string
	patience int
	// upTo, if set, runs only that stage and those that it reads from.
	upTo plan.Kind
	// lean, with upTo, leaves out the runtime headers that nvcc includes unasked.
	lean bool
	// repeat runs a trial that has been run before.
	repeat bool
}

func (l *lab) run(ctx context.Context, c command, m method) outcome {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %v %v", c.program, c.words(), c.inputs, c.copy, m))
	if known, ok := l.outcomes.Load(key); ok {
		return known.(outcome)
	}
	o := outcome{cancelled: true}
	l.inTrial(ctx, c, m, func(t *trial) (err error) {
		if m.upTo != "" {
			o, err = t.runStages()
		} else {
			o, err = t.runWhole()
		}
		return err
	})
	if !o.cancelled {
		l.outcomes.Store(key, o)
	}
	return o
}

// trial is one run of a command.
type trial struct {
	command
	method
	transcript
	lab *lab
	ctx context.Context
	// scratch takes every output, and cwd is where the compiler runs: empty for the user's directory.
	scratch, cwd string
	began        time.Time
	alarm        alarm
	unfinished   []byte
}

var (
	errHang      = errors.New("the stage passed its time limit")
	errCannotRun = errors.New("a trial could not be run")
)

func (l *lab) inTrial(ctx context.Context, c command, m method, do func(*trial) error) {
	if ctx.Err() != nil {
		return
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	t := &trial{command: c, method: m, lab: l, ctx: ctx, began: time.Now()}
	t.scratch = filepath.Join(l.work.Path, strconv.FormatInt(l.trials.Add(1), 36))
	t.alarm.start(l.timeout, m.hasty == "", func() { stop(errHang) })
	defer t.alarm.timer.Stop()
	defer os.RemoveAll(t.scratch)
	err := t.prepare()
	if err == nil {
		err = do(t)
	}
	if err != nil {
		l.abort(fmt.Errorf("%w: %w", errCannotRun, err))
	}
}

func (t *trial) prepare() error {
	if t.copy == nil {
		t.dir, _ = os.Getwd()
		return os.Mkdir(t.scratch, 0o700)
	}
	t.cwd = padded(filepath.Join(t.scratch, t.copy.dirName), t.copy.dirLength)
	t.dir = t.cwd
	if err := os.MkdirAll(t.cwd, 0o700); err != nil {
		return err
	}
	t.inputs = slices.Clone(t.inputs)
	t.inputs[t.source()] = t.copy.name
	if t.copy.dirLength > 0 || t.copy.dirName != "" {
		t.inputs[t.source()] = filepath.Join(t.cwd, t.copy.name)
	}
	return os.WriteFile(filepath.Join(t.cwd, t.copy.name), []byte(t.copy.text), 0o600)
}

// padded returns a directory within dir whose path is that long, or dir if that is already too long.
func padded(dir string, length int) string {
	const longestName = 100
	for missing := length - len(dir); missing > 0; missing = length - len(dir) {
		switch missing {
		case 1:
			dir += "x"
		case longestName + 2:
			dir = filepath.Join(dir, "x")
		default:
			dir = filepath.Join(dir, strings.Repeat("x", min(missing-1, longestName)))
		}
	}
	return dir
}

func (t *trial) outputPath() string { return filepath.Join(t.scratch, "out-"+cmp.Or(t.output, "put")) }

func (t *trial) runWhole() (outcome, error) {
	words := slices.Concat(t.words(), t.inputs, []string{"-o", t.outputPath()})
	if t.writesSeveral() {
		words = slices.Concat(t.words(), t.inputs, []string{"--output-directory", t.scratch})
	}
	if t.driver == nvcc {
		words = append(words, "--verbose")
	}
	t.beginStage(string(t.driver), "", "")
	o, err := t.execute(t.program, words, nil)
	// Before its first stage nvcc reads its options, and asks the host compiler what it is.
	if o.stage == string(nvcc) && (o.symptom == Hang || o.symptom == Memory || strings.Contains(o.message, "host compiler")) {
		o.stage = string(plan.Host)
	}
	return o, err
}

func (t *trial) beginStage(stage, arch, line string) {
	const shortest, factor = time.Second, 3
	if t.alarm.overdue.Load() {
		return // the stage before this one is the one that failed
	}
	lead := time.Since(t.began)
	t.begin(stage, arch, lead)
	t.stageLine = line
	limit := t.lab.timeout
	if stage == t.hasty {
		limit = min(limit, time.Duration(t.patience)*max(shortest, factor*lead))
	}
	t.alarm.timer.Reset(limit)
}

// environment holds none of nvcc's variables, since their words are now flags that may have been dropped.
func (t *trial) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(assignment string) bool {
		name, _, _ := strings.Cut(assignment, "=")
		return name == cmdline.PrependVariable || name == cmdline.AppendVariable || name == hostVariable
	})
	// Messages are read in English, and rtc must neither use the user's cache nor time the compile itself.
	return append(env, "TMPDIR="+t.scratch, "TMP="+t.scratch, "TEMP="+t.scratch, "PWD="+t.dir, "LANGUAGE=en",
		"KERNKILN_DIR="+filepath.Join(t.scratch, "cache"), "KERNKILN_TIMEOUT=0s")
}

func (t *trial) execute(program string, args, env []string) (outcome, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.cwd, append(t.environment(), env...), t, t
	kills := machine.OutOfMemoryKills()
	result, err := proc.Run(t.ctx, cmd, proc.Watch{MemoryLimit: t.method.memory, Started: func(pid int) { t.alarm.pid.Store(int64(pid)) }})
	if err != nil {
		return outcome{cancelled: true}, err
	}
	t.endLine()
	if result.Ended == proc.Cancelled && errors.Is(context.Cause(t.ctx), errHang) {
		result.Ended = proc.TimedOut
	}
	o := t.judge(result, machine.OutOfMemoryKills() > kills)
	if t.alarm.overdue.Load() && !o.cancelled && o.symptom != Memory {
		o.failure = failure{symptom: Hang, stage: o.stage}
	}
	o.wall, o.peak = time.Since(t.began), result.Peak
	return o, nil
}

// Write takes the compiler's output as it comes, because a stage's time starts when nvcc announces it.
func (t *trial) Write(data []byte) (int, error) {
	const longestLine = 1 << 20
	for line := range bytes.Lines(data) {
		if len(t.unfinished) < longestLine {
			t.unfinished = append(t.unfinished, line...)
		}
		if line[len(line)-1] == '\n' {
			t.endLine()
		}
	}
	return len(data), nil
}

func (t *trial) endLine() {
	const longestMessage = 2000
	line := strings.TrimRight(string(t.unfinished), "\r\n")
	t.unfinished = t.unfinished[:0]
	if !strings.HasPrefix(line, "#$ ") {
		if !strings.HasPrefix(line, "# --error") {
			t.read(strings.ToValidUTF8(line[:min(len(line), longestMessage)], "?"))
		}
		return
	}
	if first, _, _ := strings.Cut(line[len("#$ "):], " "); strings.Contains(first, "=") && !strings.HasPrefix(first, `"`) {
		return // nvcc sets a variable
	}
	for _, stage := range stageLines {
		if stage.line.MatchString(line) {
			arch := ""
			if parts := archInLine.FindStringSubmatch(line); parts != nil {
				arch = parts[1]
			}
			t.beginStage(string(stage.kind), arch, stage.line.String())
			return
		}
	}
}
