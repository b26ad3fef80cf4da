package proc

import (
	"context"
	"fmt"
	"time"

	"github.com/docker/go-units"

	"github.com/kernkiln/kernkiln/internal/machine"
)

// Watch says how to supervise a process. Its zero value only waits, and kills on cancellation.
type Watch struct {
	// Stage and Subject name the work in messages: "cicc for sm_90" and "a.cu".
	Stage, Subject string
	// Advice ends each message: the command that triages the trouble.
	Advice string
	// Say prints one line.
	Say func(line string)
	// Excused, if set, says that a death by signal has another cause, which the caller deals with.
	Excused func() bool

	Timeout     time.Duration
	MemoryLimit int64
	// Usual is how long the same work took before, or zero.
	Usual time.Duration

	// Driver says that the process runs stages of its own. Each is then timed apart, and named by its program.
	Driver bool
	// Foreground keeps the process in the caller's group, where it can read a terminal.
	Foreground bool
	// Started, if set, learns the process id.
	Started func(pid int)
}

// Ending is why the watchdog ended a process.
type Ending int

// The endings. A process that ended by itself has none.
const (
	Cancelled Ending = iota + 1
	TimedOut
	OverMemory
)

// TimeoutStatus is the exit status of a call whose stage ran out of time, as with timeout(1).
const TimeoutStatus = 124

// Result is the outcome of a supervised process.
type Result struct {
	Exit
	Wall  time.Duration
	Ended Ending
	// Stage is Watch.Stage, or for a driver the program that it was last seen running.
	Stage string
}

const (
	pollEvery = 100 * time.Millisecond
	// A stage is called slow after slowFactor times its usual time, but never before slowFloor.
	slowFactor  = 4
	slowFloor   = 20 * time.Second
	slowUnknown = 2 * time.Minute
)

func (w Watch) slowAfter() time.Duration {
	if w.Usual == 0 {
		return slowUnknown
	}
	return max(slowFloor, slowFactor*w.Usual)
}

type watchdog struct {
	Watch
	process  Process
	since    time.Time // when the current stage began
	stagePid int
	resident int64
	warnAt   time.Duration
}

// Supervise waits for a process, warns when it is slow, and ends it at a limit or when ctx is done.
func Supervise(ctx context.Context, process Process, watch Watch) Result {
	began := time.Now()
	if watch.Started != nil {
		watch.Started(process.Pid())
	}
	dog := &watchdog{Watch: watch, process: process, since: began, warnAt: watch.slowAfter()}
	exited := make(chan Exit, 1)
	go func() { exited <- process.Wait() }()
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	var result Result
	for result.Ended == 0 {
		select {
		case result.Exit = <-exited:
			result.Wall, result.Stage = time.Since(began), dog.Stage
			if result.Signal != 0 && ctx.Err() == nil && (watch.Excused == nil || !watch.Excused()) {
				dog.resident = result.Peak
				dog.say("died of %s (%s) after %s", signalName(result.Signal), result.Signal, dog.usage())
			}
			return result
		case <-ctx.Done():
			result.Ended = Cancelled
		case <-poll.C:
			result.Ended = dog.check()
		}
	}
	process.Kill()
	result.Exit, result.Wall, result.Stage = <-exited, time.Since(began), dog.Stage
	switch {
	case result.Ended == TimedOut:
		result.Status = TimeoutStatus
	case result.Status == 0:
		result.Status = 1 // it finished just as it was ended, and a descendant may not have
	}
	return result
}

func (d *watchdog) check() Ending {
	elapsed := time.Since(d.since)
	late := d.Timeout > 0 && elapsed >= d.Timeout
	if late || d.Driver || d.MemoryLimit > 0 || elapsed >= d.warnAt {
		d.look()
		elapsed = time.Since(d.since)
	}
	switch {
	case d.Timeout > 0 && elapsed >= d.Timeout:
		d.say("passed its time limit of %s, and was ended after %s", d.Timeout, d.usage())
		return TimedOut
	case d.MemoryLimit > 0 && d.resident > d.MemoryLimit:
		d.say("passed its memory limit of %s, and was ended after %s", units.HumanSize(float64(d.MemoryLimit)), d.usage())
		return OverMemory
	case elapsed >= d.warnAt:
		d.warnAt *= 2
		if d.Usual > 0 {
			d.say("is still running after %s; it took %s before", d.usage(), d.Usual.Round(100*time.Millisecond))
		} else {
			d.say("is still running after %s", d.usage())
		}
	}
	return 0
}

func (d *watchdog) look() {
	tree := machine.Tree(d.process.Pid())
	d.resident = machine.Resident(tree)
	if !d.Driver || len(tree) < 2 {
		return
	}
	largest := tree[1]
	for _, process := range tree[2:] {
		if process.Resident > largest.Resident {
			largest = process
		}
	}
	d.Stage = largest.Name
	if tree[1].Pid != d.stagePid {
		d.stagePid, d.since, d.warnAt = tree[1].Pid, time.Now().Add(-pollEvery), d.slowAfter()
	}
}

func (d *watchdog) usage() string {
	text := time.Since(d.since).Round(100 * time.Millisecond).String()
	if d.resident > 0 {
		text += ", with " + units.HumanSizeWithPrecision(float64(d.resident), 3) + " of memory"
	}
	return text
}

func (d *watchdog) say(format string, args ...any) {
	if d.Say == nil {
		return
	}
	line := fmt.Sprintf("kernkiln: %s: %s %s.", d.Subject, d.Stage, fmt.Sprintf(format, args...))
	if d.Advice != "" {
		line += " To find the cause: " + d.Advice
	}
	d.Say(line)
}
