package journal

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestConcurrentCallsAreAllCounted(t *testing.T) {
	j := Open(t.TempDir())
	var calls sync.WaitGroup
	for i := range 100 {
		calls.Go(func() {
			record := &Record{Outcome: []Outcome{Hit, Built, Failed, Fallback}[i%4], Reason: "query", Stages: []Stage{{Kind: "cicc", Origin: []Origin{Ran, Cached}[i%2]}}}
			if err := j.Append(record); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if s := j.Stats(); s.Calls != 100 || s.Hits != 25 || s.Failures != 25 || s.Fallbacks["query"] != 25 || *s.Stages["cicc"] != (StageCounts{Ran: 50, Cached: 50}) {
		t.Fatalf("got %+v", s)
	}
	if err := j.Zero(); err != nil || j.Stats().Calls != 0 || len(slices.Collect(j.Latest())) != 100 {
		t.Fatalf("after Zero: %+v, %v", j.Stats(), err)
	}
}

func TestATornRecordSpoilsNoOther(t *testing.T) {
	j, random := Open(t.TempDir()), rand.New(rand.NewPCG(1, 3))
	var want []int
	for i := range 200 {
		text := line(&Record{Outcome: Built, Status: i})
		if random.IntN(2) == 0 {
			text = text[:random.IntN(len(text))]
		} else {
			want = append(want, i)
		}
		if err := j.append(text); err != nil {
			t.Fatal(err)
		}
	}
	var got []int
	for record := range j.Latest() {
		got = append(got, record.Status)
	}
	slices.Reverse(got)
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// fill appends compiles whose statuses count up from first.
func fill(t *testing.T, j Journal, first, last int, source string) {
	for i := first; i <= last; i++ {
		if err := j.Append(&Record{Outcome: Built, Status: i, Sources: []string{source}}); err != nil {
			t.Fatal(err)
		}
	}
}

// kept returns how many records there are, which must count down from last.
func kept(t *testing.T, j Journal, last int) (count int) {
	for record := range j.Latest() {
		if record.Status != last-count {
			t.Fatalf("record %d has the status %d", count, record.Status)
		}
		count++
	}
	return count
}

func TestEnoughCompilesAreKeptWhateverTheirSize(t *testing.T) {
	for _, size := range []int{1, 700} {
		j := Open(t.TempDir())
		j.limits = limits{segmentSize: 1000, keptCompiles: 50, keptSegments: 100}
		if fill(t, j, 1, 50, strings.Repeat("x", size)); kept(t, j, 50) != 50 || j.HasDropped() {
			t.Errorf("size %d: %d of the first 50 are kept", size, kept(t, j, 50))
		}
		fill(t, j, 51, 200, strings.Repeat("x", size))
		if count := kept(t, j, 200); count < 50 || count > 80 || !j.HasDropped() || j.Stats().Calls != 200 {
			t.Errorf("size %d: %d are kept, and %d counted", size, count, j.Stats().Calls)
		}
	}
}

func TestAJournalOfTwoLargeSegmentsStaysWhole(t *testing.T) {
	j := Open(t.TempDir())
	fill(t, j, 1, 100, "a.cu")
	if err := errors.Join(os.Rename(j.path("current"), j.path("previous")), os.WriteFile(j.path("totals"), line(Stats{Calls: 7, Stages: newStats().Stages}), 0o600)); err != nil {
		t.Fatal(err)
	}
	fill(t, j, 101, 200, "a.cu")
	j.segmentSize = 1000
	if fill(t, j, 201, 230, "a.cu"); kept(t, j, 230) != 230 || j.Stats().Calls != 237 || !j.HasDropped() {
		t.Errorf("%d are kept, and %d counted", kept(t, j, 230), j.Stats().Calls)
	}
}

func TestARotationRepeatsNothingForAReader(t *testing.T) {
	j := Open(t.TempDir())
	j.segmentSize = 1000
	fill(t, j, 1, 25, "a<é>.cu")
	want := 25
	for record := range j.Mentioning("<é>") {
		if record.Status != want {
			t.Fatalf("got %d, want %d", record.Status, want)
		}
		if want--; want == 24 {
			fill(t, j, 26, 50, "b.cu")
		}
	}
	if want != 0 {
		t.Errorf("%d were not read", want)
	}
}

func FuzzAfterJunk(f *testing.F) {
	f.Add([]byte("\n0 {}\n\x00"))
	f.Add(line(&Record{Outcome: Hit}))
	f.Fuzz(func(t *testing.T, junk []byte) {
		j := Open(t.TempDir())
		if err := j.append(append(junk, line(&Record{Outcome: Built, Dir: "last"})...)); err != nil {
			t.Fatal(err)
		}
		if records := slices.Collect(j.Latest()); len(records) == 0 || records[0].Dir != "last" || j.Stats().Calls == 0 {
			t.Fatalf("the record after %q was lost", junk)
		}
	})
}
