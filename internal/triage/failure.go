package triage

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/proc"
)

// Symptom is the way in which a command fails.
type Symptom string

// The symptoms. A command that succeeds has none.
const (
	Hang          Symptom = "hang"
	Memory        Symptom = "memory"
	Crash         Symptom = "crash"
	InternalError Symptom = "internal-error"
	Error         Symptom = "error"
)

// failure holds what must be equal for two failures to be the same.
type failure struct {
	symptom Symptom
	stage   string
	// pattern matches the message whatever its paths and numbers. Go and grep -E both read it.
	pattern string
	signal  int
}

// outcome is what one trial did.
type outcome struct {
	failure
	// cancelled says that the trial was stopped, and tells nothing.
	cancelled bool
	message   string
	arch      string
	// stages are those that began. The last began after lead, and announced itself as stageLine matches.
	stages    []string
	lead      time.Duration
	stageLine string
	wall      time.Duration
	peak      int64
	// complaints has the pattern of each error, and the name of each warning that puts the code in doubt.
	complaints []string
	// log is the end of what the last stage printed.
	log []string
}

func (o outcome) succeeded() bool { return !o.cancelled && o.symptom == "" }

// passed reports whether the trial got through a stage.
func (o outcome) passed(stage string) bool {
	return o.succeeded() || o.stage != stage && slices.Contains(o.stages, stage)
}

const (
	memoryPattern = `[Oo]ut of memory|bad_alloc|memory exhausted|[Cc]annot allocate memory|Memory allocation failure|passed its memory limit|Killed signal terminated`
	signalPattern = `(due to|by) signal ([0-9]+)|died with status 0x`
)

var (
	diagnostic = regexp.MustCompile(`(?i)(?:^|[\s:;])(warning|remark|note|error|fatal)(?: #(\d+)(?:-D)?| [A-Z]+\d+)?\s*:\s*(.+)|` +
		`^NVC\S*-[SF]-\d+-(.+)|((?:undefined reference to|multiple definition of) .+|Assertion .* failed.*)`)
	outOfMemory   = regexp.MustCompile(memoryPattern)
	diedOfSignal  = regexp.MustCompile(signalPattern)
	internalError = regexp.MustCompile(`(?i:internal (compiler )?error)|LLVM ERROR|Assertion .* failed|UNREACHABLE executed`)
	quoted        = regexp.MustCompile(`"[^"]*"|#error.*`)
	warningOption = regexp.MustCompile(`\[(-W[^\]]+)\]$`)
	// harmless warnings are of code that is unused, unreachable or without effect, as reduced code is.
	harmless = regexp.MustCompile(`^(|111|128|174|177|186|236|550|-Wunused.*|-Wempty-body|-Wmisleading-indentation)$`)
	// incidental is what changes in a message as a file moves and shrinks.
	incidental = regexp.MustCompile(`(\B/|\b[A-Za-z]:\\)[^\s"']+|[^\s"']+\.(cu|cpp|cc|cxx|c|ii|ptx|cubin|o|obj)\b|\b(_Z\w+|(sm|compute)_\w+|0x[0-9a-fA-F]+|[0-9]+)\b`)
)

func patternOf(message string) string {
	pieces := incidental.Split(message, -1)
	for i, piece := range pieces {
		pieces[i] = regexp.QuoteMeta(piece)
	}
	return strings.Join(pieces, ".*")
}

// transcript reads what a trial prints, and keeps a bounded amount of it.
type transcript struct {
	outcome
	// dir is left out of messages, because a path with spaces cannot be told from the text around it.
	dir                  string
	firstError, internal string
	memory, died         bool
}

const (
	keptLines      = 30
	keptComplaints = 1000
)

func (t *transcript) begin(stage, arch string, lead time.Duration) {
	*t = transcript{dir: t.dir, outcome: outcome{
		failure: failure{stage: stage}, arch: arch, lead: lead, stages: append(t.stages, stage), complaints: t.complaints,
	}}
}

func (t *transcript) read(line string) {
	if strings.TrimSpace(line) == "" {
		return
	}
	t.log = append(t.log[max(0, len(t.log)-keptLines+1):], line)
	if (line[0] == ' ' || line[0] == '\t') && !strings.Contains(line, "what():") {
		return // a line of the source
	}
	line = strings.ReplaceAll(line, t.dir, "/dir")
	message := ""
	if parts := diagnostic.FindStringSubmatch(line); parts != nil {
		switch strings.ToLower(parts[1]) {
		case "remark", "note":
			return
		case "warning":
			name := parts[2]
			if option := warningOption.FindStringSubmatch(line); option != nil {
				name = option[1]
			}
			if !harmless.MatchString(name) {
				t.complain(name)
			}
			return
		}
		message = strings.TrimSpace(parts[3] + parts[4] + parts[5])
	}
	switch own, death := quoted.ReplaceAllString(line, ""), diedOfSignal.FindStringSubmatch(line); {
	case outOfMemory.MatchString(own):
		t.memory, t.message = true, line
	case death != nil:
		t.died = true
		t.signal, _ = strconv.Atoi(death[2])
	case internalError.MatchString(own):
		t.internal = cmp.Or(t.internal, message, line)
	case message != "":
		t.firstError = cmp.Or(t.firstError, message)
		t.complain(patternOf(message))
	}
}

func (t *transcript) complain(name string) {
	if len(t.complaints) < keptComplaints && !slices.Contains(t.complaints, name) {
		t.complaints = append(t.complaints, name)
	}
}

const killSignal = 9

// judge names the symptom. killedForMemory says that the kernel ended some process for memory meanwhile.
func (t *transcript) judge(result proc.Result, killedForMemory bool) outcome {
	o := t.outcome
	signal := o.signal
	if result.Status > 128 && result.Status < 128+32 {
		signal = result.Status - 128
	}
	o.failure = failure{stage: o.stage}
	switch {
	case result.Ended == proc.Cancelled:
		o.cancelled = true
	case result.Ended == proc.TimedOut:
		o.symptom = Hang
	case result.Status == 0:
	case result.Ended == proc.OverMemory, t.memory, signal == killSignal && killedForMemory:
		o.symptom = Memory
	case t.internal != "":
		o.symptom, o.message = InternalError, t.internal
	case signal != 0 || t.died:
		o.symptom, o.signal = Crash, signal
	case t.firstError != "" || len(o.log) == 0:
		o.symptom, o.message = Error, t.firstError
	default:
		o.symptom, o.message = Error, strings.ReplaceAll(o.log[len(o.log)-1], t.dir, "/dir")
	}
	if o.symptom == Error || o.symptom == InternalError {
		o.pattern = patternOf(o.message)
	}
	return o
}
