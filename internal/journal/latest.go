package journal

import (
	"bytes"
	"encoding/json"
	"iter"
	"os"
	"runtime"
	"slices"
	"sync"
)

// batchSize is how many lines are decoded at once, on all cores.
const batchSize = 512

// Latest yields the calls from the last that ended to the first. A reader that stops early pays for no more.
func (j Journal) Latest() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		if j.dir == "" {
			return
		}
		for _, name := range []string{"current", "previous"} {
			data, _ := os.ReadFile(j.path(name)) // a missing segment has no records
			lines := bytes.Split(data, []byte{'\n'})
			slices.Reverse(lines)
			for batch := range slices.Chunk(lines, batchSize) {
				for _, record := range decodeAll(batch) {
					if record != nil && !yield(record) {
						return
					}
				}
			}
		}
	}
}

func decodeAll(lines [][]byte) []*Record {
	records, workers := make([]*Record, len(lines)), runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(lines); i += workers {
				var record Record
				if text, ok := payload(lines[i]); ok && json.Unmarshal(text, &record) == nil && record.Outcome != "" {
					records[i] = &record
				}
			}
		})
	}
	group.Wait()
	return records
}

// HasDropped reports whether older calls have left only their totals behind.
func (j Journal) HasDropped() bool { return j.count().Calls > 0 }
