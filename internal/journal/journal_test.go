package journal

import (
	"math/rand/v2"
	"os"
	"slices"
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
	for record := range j.Records("") {
		got = append(got, record.Status)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestCountsOutlastRotation(t *testing.T) {
	j := Open(t.TempDir())
	for range 3 {
		if err := j.Append(&Record{Outcome: Built}); err != nil {
			t.Fatal(err)
		}
		if err := os.Truncate(j.path("current"), segmentSize); err != nil {
			t.Fatal(err)
		}
		if err := j.Append(&Record{Outcome: Hit}); err != nil {
			t.Fatal(err)
		}
	}
	if s := j.Stats(); s.Hits != 3 || !j.HasDropped() {
		t.Fatalf("got %+v", s)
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
