package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/journal"
)

const sec = time.Second

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func compile(name string, start, end time.Duration, stages ...journal.Stage) *journal.Record {
	return &journal.Record{
		Start: epoch.Add(start), Wall: end - start, Dir: "/p/build", Outcome: journal.Built,
		Sources: []string{"../" + name + ".cu"}, Outputs: []string{name + ".o"}, Stages: stages,
	}
}

func ran(kind string, start, wall time.Duration, peak int64, after ...int) journal.Stage {
	return journal.Stage{Kind: kind, Origin: journal.Ran, Start: start, Wall: wall, Peak: peak, After: after}
}

func recorded(t testing.TB, records ...*journal.Record) journal.Journal {
	j := journal.Open(t.TempDir())
	for _, record := range records {
		if err := j.Append(record); err != nil {
			t.Fatal(err)
		}
	}
	return j
}

func TestSelection(t *testing.T) {
	elsewhere, query := compile("z", 20*sec, 21*sec), compile("q", 30*sec, 31*sec)
	elsewhere.Dir, query.Sources = "/p2/build", nil
	first := []*journal.Record{compile("a", 0, 2*sec), compile("b", sec, 3*sec), compile("c", 4*sec, 5*sec)}
	for name, c := range map[string]struct {
		then      []*journal.Record
		selection Selection
		want      string
	}{
		"one build":           {nil, Selection{}, "a b c"},
		"a long pause":        {[]*journal.Record{compile("d", 70*sec, 71*sec)}, Selection{}, "d"},
		"a long compile":      {[]*journal.Record{compile("e", 200*sec, 201*sec), compile("d", 6*sec, 300*sec)}, Selection{}, "a b c d e"},
		"a quick rebuild":     {[]*journal.Record{compile("d", 15*sec, 16*sec), compile("a", 16*sec, 17*sec)}, Selection{}, "d a"},
		"one output, at once": {[]*journal.Record{compile("c", 4*sec, 6*sec)}, Selection{}, "a b c c"},
		"a query":             {[]*journal.Record{query}, Selection{}, "a b c"},
		"another project":     {[]*journal.Record{elsewhere}, Selection{Dir: "/p"}, "a b c"},
		"all":                 {[]*journal.Record{compile("a", 900*sec, 901*sec)}, Selection{All: true}, "a b c a"},
		"since":               {[]*journal.Record{compile("c", 900*sec, 901*sec)}, Selection{Since: epoch.Add(4 * sec)}, "c c"},
	} {
		c.selection.Gap = time.Minute
		var got []string
		calls, reachedOldest := c.selection.Select(c.selection.Records(recorded(t, slices.Concat(first, c.then)...)))
		for _, call := range calls {
			got = append(got, call.Outputs[0][:1])
		}
		if strings.Join(got, " ") != c.want || reachedOldest != strings.HasPrefix(c.want, "a") {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestSummary(t *testing.T) {
	queued := ran("ptxas", 6*sec, 2*sec, 50, 1)
	queued.Queued = sec
	a := compile("a", 0, 9*sec, ran("preprocess", 0, sec, 10), ran("cicc", sec, 4*sec, 300, 0), ran("host", sec, 6*sec, 100, 0), queued, ran("assemble", 8*sec, sec, 5, 2, 3))
	b := compile("b", 2*sec, 4*sec, ran("cicc", 0, 2*sec, 200))
	hit := compile("c", 4*sec, 4*sec+sec/2, journal.Stage{Kind: "cicc", Origin: journal.Cached, Saved: 7 * sec})
	link := compile("app", 10*sec, 12*sec)
	hit.Outcome, link.Outcome, link.Reason, link.Sources, link.Outputs = journal.Hit, journal.Fallback, "runs-program", []string{"a.o", "b.o"}, []string{"app"}
	a.Headers = []journal.Header{{Path: "../big.h", Bytes: 60}, {Path: "/usr/once.h", Bytes: 100}}
	b.Headers = []journal.Header{{Path: "/p/big.h", Bytes: 70}}
	s := NewBuild([]*journal.Record{a, b, hit, link}, "/p").Summarize(10)

	var path []string
	for _, stage := range s.Critical.Stages {
		path = append(path, stage.File+" "+stage.Name)
	}
	for name, pair := range map[string][2]any{
		"times":   {[]time.Duration{s.Wall, s.Work, s.Saved, s.Queued}, []time.Duration{12 * sec, 18 * sec, 7 * sec, sec}},
		"counts":  {[]int{s.Calls, s.Hits, s.Fallbacks["runs-program"], s.MostAtOnce}, []int{4, 1, 1, 3}},
		"memory":  {[]any{s.PeakMemory, s.PeakAt, s.Largest[0].Peak}, []any{int64(600), 2 * sec, int64(300)}},
		"file":    {s.Files[0], File{"a.cu", journal.Built, 9 * sec, 14 * sec, 0, 300, "host"}},
		"kind":    {s.Kinds[0], Kind{"cicc", 2, 1, 0, 6 * sec, 7 * sec, 300}},
		"path":    {path, []string{"a.cu preprocess", "a.cu cicc", "a.cu ptxas", "a.cu assemble", "build/app nvcc"}},
		"parts":   {[]time.Duration{s.Critical.Running, s.Critical.Queued, s.Critical.Floor}, []time.Duration{10 * sec, sec, 8 * sec}},
		"headers": {s.Headers, []Header{{"big.h", 2, 130}, {"/usr/once.h", 1, 100}}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %v, want %v", name, pair[0], pair[1])
		}
	}
}

func TestCriticalPathPassesThroughTheCache(t *testing.T) {
	cached := journal.Stage{Kind: "cicc", Origin: journal.Cached, After: []int{1}}
	call := compile("a", 0, 4*sec, ran("early", 0, sec, 1), ran("late", 0, 3*sec, 1), cached, ran("host", 3*sec, sec, 1, 0, 2))
	if path := NewBuild([]*journal.Record{call}, "/p").Summarize(9).Critical; path.Running != 4*sec || path.Stages[0].Name != "late" {
		t.Errorf("got %+v", path)
	}
}

// simulated is a build of two architectures on some slots, in the order in which its calls end.
func simulated(calls, slots int) (records []*journal.Record) {
	random, free := rand.New(rand.NewPCG(3, 4)), make([]time.Duration, slots)
	for i := range calls {
		slot := slices.Index(free, slices.Min(free))
		record := compile(fmt.Sprintf("src/module%d/kernel%d", i%40, i), free[slot], free[slot])
		for j, kind := range strings.Fields("preprocess preprocess preprocess cudafe cicc cicc ptxas ptxas fatbinary host assemble") {
			stage := ran(kind, 0, time.Duration(1+random.Int64N(2e9)), random.Int64N(1<<30))
			if j >= 3 {
				before := record.Stages[j-3]
				stage.After, stage.Start = []int{j - 3}, before.Start+before.Wall
			}
			stage.CPU, stage.Why = stage.Wall, "its input is new"
			record.Stages, record.Wall = append(record.Stages, stage), max(record.Wall, stage.Start+stage.Wall)
			record.Headers = append(record.Headers, journal.Header{Path: fmt.Sprintf("../include/header%d.h", random.IntN(300)), Bytes: random.IntN(1 << 20)})
		}
		free[slot] += record.Wall
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b *journal.Record) int { return a.Start.Add(a.Wall).Compare(b.Start.Add(b.Wall)) })
	return records
}

func lastBuild(j journal.Journal) *Build {
	calls, _ := Selection{Gap: time.Minute}.Select(j.Latest())
	return NewBuild(calls, "/p")
}

func TestPerfettoRowsNeverOverlap(t *testing.T) {
	b := lastBuild(recorded(t, simulated(600, 8)...))
	var out bytes.Buffer
	var file struct{ TraceEvents []event }
	if err := b.WritePerfetto(&out); err != nil {
		t.Fatal(err)
	} else if err = json.Unmarshal(out.Bytes(), &file); err != nil {
		t.Fatal(err)
	}
	ends, slicesIn, peak := map[int]int64{}, map[int]int{}, int64(0)
	for _, e := range file.TraceEvents {
		switch e.Phase {
		case "C":
			peak = max(peak, *e.Args.Value)
		case "X":
			if e.Start < ends[e.Thread] {
				t.Fatalf("%v starts before %d", e, ends[e.Thread])
			}
			ends[e.Thread] = e.Start + *e.Length
			slicesIn[e.Process]++
		}
	}
	s := b.Summarize(1)
	if slicesIn[callGroup] != 600 || slicesIn[stageGroup] != 6600 || slicesIn[criticalGroup] != s.Critical.Length || peak != s.PeakMemory {
		t.Errorf("got %v slices and a peak of %d, for %+v", slicesIn, peak, s)
	}
	// No slot was ever idle, so the path has no gap.
	if s.Critical.Running != s.Wall {
		t.Errorf("the critical path runs for %v of %v", s.Critical.Running, s.Wall)
	}
}

// FuzzRecords checks that any record gives every view, and that its text stays text.
func FuzzRecords(f *testing.F) {
	odd := compile("<script>\x1b[2J", 0, sec, ran("<script>", -sec, 9*sec, -1, 0, 7, -1), ran("cicc", 0, 0, 1))
	odd.Headers = []journal.Header{{Path: "<script>"}}
	for _, records := range [][]*journal.Record{simulated(2, 2), {odd, compile("a", 0, 0)}} {
		text, _ := json.Marshal(records)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var records []*journal.Record
		if json.Unmarshal(text, &records) != nil || slices.Contains(records, nil) {
			return
		}
		calls, _ := Selection{Gap: time.Hour}.Select(slices.Values(records))
		b := NewBuild(calls, "/p")
		var out, trace bytes.Buffer
		section, err := b.Section(b.Summarize(3))
		if err != nil || strings.Contains(string(section.Body), "<script") {
			t.Errorf("the page is %s, %v", section.Body, err)
		}
		if err := b.Summarize(3).WriteText(&out, 80); err != nil || strings.Contains(out.String(), "\x1b") {
			t.Errorf("the text is %q", &out)
		}
		if err := b.WritePerfetto(&trace); err != nil || !json.Valid(trace.Bytes()) {
			t.Errorf("the trace is %s", &trace)
		}
	})
}

// BenchmarkJournalOf50000 has a last build of 500 compiles. KERNKILN_TEST_JOURNAL names a cache directory to leave the records in.
func BenchmarkJournalOf50000(b *testing.B) {
	records, j := simulated(50000, 16), journal.Open(cmp.Or(os.Getenv("KERNKILN_TEST_JOURNAL"), b.TempDir()))
	oldest := anchor.Absolute(records[0].Dir, records[0].Outputs[0])
	for i, record := range records {
		if i >= len(records)-500 {
			record.Start = record.Start.Add(time.Hour)
		}
		if err := j.Append(record); err != nil {
			b.Fatal(err)
		}
	}
	for name, calls := range map[string]func() int{
		"stats": func() int { return j.Stats().Calls },
		"why": func() int {
			record, _ := LastCompile(j, oldest)
			return len(record.Outputs)
		},
		"trace": func() int { return lastBuild(j).Summarize(10).Calls },
		"trace-all": func() int {
			calls, _ := Selection{All: true}.Select(j.Latest())
			return NewBuild(calls, "/p").Summarize(10).Calls
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(calls()), "calls")
			}
		})
	}
}
