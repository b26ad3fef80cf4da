package rtc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/rtc/message"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// Program is what nvrtcCreateProgram and its followers are given.
type Program struct {
	Name, Source string
	// HeaderNames and HeaderTexts are the headers in memory, in pairs.
	HeaderNames, HeaderTexts []string
	Expressions              []string
	Options                  []string
	// Dir is the absolute directory that relative paths start from.
	Dir string
	// OutputPath is where the caller will put the result, if anywhere, for `kernkiln why`.
	OutputPath string

	pchHeapSize []byte
}

// name is the one that NVRTC uses.
func (p *Program) name() string { return cmp.Or(p.Name, "default_program") }

func (p *Program) request(args []string) message.Fields {
	request := message.Fields{{Key: message.PCHHeapSize, Data: p.pchHeapSize}}
	request.Add(message.Dir, p.Dir)
	request.Add(message.Name, p.Name)
	request.Add(message.Source, p.Source)
	request.Add(message.HeaderName, p.HeaderNames...)
	request.Add(message.HeaderText, p.HeaderTexts...)
	request.Add(message.Expression, p.Expressions...)
	request.Add(message.Option, args...)
	return request
}

// call is one program on its way through the compiler. Its register usage may take a second compile.
type call struct {
	*Compiler
	*Program
	nvrtc *library
	cache *cache.Cache
	// before is what the searched directories held before NVRTC ran.
	before inputs.Listings

	recordMu sync.Mutex
	record   journal.Record
}

func (c *Compiler) begin(program *Program, nvrtc *library, start time.Time) *call {
	k := &call{Compiler: c, Program: program, nvrtc: nvrtc, cache: &cache.Cache{Store: c.store, World: c.worldOf(program.Dir)}}
	k.record = journal.Record{Start: start, Dir: program.Dir, Sources: []string{program.name()}}
	if program.OutputPath != "" {
		k.record.Outputs = []string{program.OutputPath}
	}
	return k
}

func (k *call) note(change func(*journal.Record)) {
	k.recordMu.Lock()
	defer k.recordMu.Unlock()
	change(&k.record)
}

func (k *call) noteStage(stage journal.Stage, began time.Time) {
	stage.Start, stage.Wall = began.Sub(k.record.Start), time.Since(began)
	k.note(func(r *journal.Record) { r.Stages = append(r.Stages, stage) })
}

// hit reports whether every stage so far came from the cache.
func (k *call) hit() bool {
	return !slices.ContainsFunc(k.record.Stages, func(s journal.Stage) bool { return s.Origin == journal.Ran })
}

// end writes the call's record, and keeps the store within its size.
func (k *call) end(status int32, err error) {
	k.record.Wall, k.record.Outcome = time.Since(k.record.Start), journal.Built
	switch {
	case err != nil || status != message.Success:
		k.record.Outcome, k.record.Status = journal.Failed, 1
		if stopped, ok := errors.AsType[*Stopped](err); ok {
			k.record.Status = stopped.Status
		}
	case k.hit():
		k.record.Outcome = journal.Hit
	}
	_ = journal.Open(k.config.Dir).Append(&k.record) // a broken cache never breaks a compile
	_ = k.store.Close()                              // it keeps the failure for the compiler's Close
}

func statusOf(reply message.Fields) int32 {
	if field := reply.Find(message.Compile); field != nil {
		return field.Status
	}
	return message.InternalError
}

func (k *call) uncacheable(t *options.Translation) string {
	switch {
	case k.config.Dir == "":
		return "there is no cache directory"
	case slices.ContainsFunc(k.nvrtc.variables, func(v string) bool { return strings.Contains(v, "_FLAGS=") && !strings.HasSuffix(v, "_FLAGS=") }):
		return "NVRTC takes options from a variable"
	}
	return t.Uncacheable()
}

// compile returns NVRTC's reply, from the cache if it is there. A failed compile is a reply too.
func (k *call) compile(ctx context.Context, t *options.Translation) (message.Fields, error) {
	began := time.Now()
	stage := journal.Stage{Kind: "nvrtc", Arch: t.Arch, Origin: journal.Ran, Why: k.uncacheable(t)}
	defer func() { k.noteStage(stage, began) }()
	if stage.Why != "" {
		k.note(func(r *journal.Record) { r.NotStored = stage.Why })
		e := &exchange{request: k.request(t.Uncached())}
		_, err := k.run(ctx, t, e, began)
		return withLines(e.reply, e.lines), err
	}
	scratch := k.scratchDir(t)
	if stage.Why = "this source, with these options, is not in the cache"; k.nvrtc.isIdentified() {
		for _, key := range k.keys(t, scratch) {
			if entry, reply := k.lookUp(key); reply != nil {
				stage.Origin, stage.Saved, stage.Why = journal.Cached, entry.Took, ""
				if from := reply.Text(scratchField); from != "" {
					scratch.adopt(reply, from)
				}
				return reply, nil
			} else if change := k.changeSince(key); change != "" {
				stage.Why = change
				k.note(func(r *journal.Record) { r.Changes = append(r.Changes, change) })
			}
		}
	}
	ahead := k.readAhead()
	e := &exchange{request: k.request(t.Tracing()), eachLine: ahead.add}
	started, err := k.run(ctx, t, e, began)
	took := time.Since(began)
	ahead.finish()
	if err != nil || statusOf(e.reply) != message.Success {
		return e.reply, err
	}
	if err := k.save(t, e, scratch, started, took); err != nil {
		k.note(func(r *journal.Record) { r.NotStored = err.Error() })
	}
	return e.reply, nil
}

// run sends the exchange to a worker, and returns the time from which a changed file may have been missed.
func (k *call) run(ctx context.Context, t *options.Translation, e *exchange, asked time.Time) (started time.Time, err error) {
	workers, places := &k.nvrtc.workers, k.jobs
	if t.PCH() {
		workers, places = &k.nvrtc.pchWorker, k.nvrtc.pchTurn
	}
	release, err := acquire(ctx, places)
	if err != nil {
		return started, err
	}
	defer release()
	e.beforeSending = func() {
		k.before = k.cache.World.List(append(k.includeDirs(t), "", k.beside(""), k.beside(k.name()))...)
		// A header written just before the call must not count as changed during it.
		mayInclude := strings.Contains(k.Source, "include") || t.PreIncludes() != nil
		for tries := 0; ; tries++ {
			if started = inputs.Now(); started.After(asked) || !mayInclude || tries == 20 {
				return
			}
			time.Sleep(500 * time.Microsecond)
		}
	}
	err = workers.ask(ctx, e, k.watch("nvrtc", k.name()))
	return started, err
}

// withLines returns the reply with more lines at the end of its log.
func withLines(reply message.Fields, lines []string) message.Fields {
	reply = slices.Clone(reply)
	if log := reply.Find(message.Log); log != nil && len(lines) > 0 {
		text := reply.Text(message.Log)
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		log.Data = []byte(text + strings.Join(lines, "\n") + "\n\x00")
	}
	return reply
}
