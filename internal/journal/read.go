package journal

import (
	"bytes"
	"encoding/json"
	"iter"
	"os"
	"slices"

	"github.com/kernkiln/kernkiln/internal/parallel"
)

// Latest yields the calls from the last that ended to the first. A reader that stops early pays for no more.
func (j Journal) Latest() iter.Seq[*Record] { return j.Mentioning("") }

// Mentioning is Latest for the calls that have the text anywhere in their record. It decodes no others.
func (j Journal) Mentioning(text string) iter.Seq[*Record] {
	quoted, _ := json.Marshal(text) // a string always encodes
	wanted := quoted[1 : len(quoted)-1]
	return func(yield func(*Record) bool) {
		for segment := range j.segments() {
			lines := slices.DeleteFunc(split(segment), func(line []byte) bool { return !bytes.Contains(line, wanted) })
			slices.Reverse(lines)
			for record := range decode[Record](lines) {
				if record.Outcome != "" && !yield(record) {
					return
				}
			}
		}
	}
}

// segments yields the text of each, the newest first.
func (j Journal) segments() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		// A rotation meanwhile shows a segment again under its next name. Its first record gives it away.
		seen := map[string]bool{}
		visit := func(name string) bool {
			text := j.read(name)
			start := string(text[:bytes.Index(text, []byte(`"outcome"`))+1])
			again := seen[start]
			seen[start] = true
			return again || yield(text)
		}
		if j.dir == "" || !visit("current") || !visit("previous") {
			return
		}
		for _, segment := range j.older() {
			if !visit(segment.name()) {
				return
			}
		}
	}
}

// read returns nil for a file that is missing.
func (j Journal) read(name string) []byte {
	if j.dir == "" {
		return nil
	}
	text, _ := os.ReadFile(j.path(name))
	return text
}

func split(segment []byte) [][]byte { return bytes.Split(segment, []byte{'\n'}) }

// decode yields the sound lines in order. It works on a batch at a time, on all cores.
func decode[T any](lines [][]byte) iter.Seq[*T] {
	const batchSize = 256
	return func(yield func(*T) bool) {
		for batch := range slices.Chunk(lines, batchSize) {
			values := parallel.Map(len(batch), func(i int) *T {
				var value T
				if text, ok := payload(batch[i]); !ok || json.Unmarshal(text, &value) != nil {
					return nil
				}
				return &value
			})
			for _, value := range values {
				if value != nil && !yield(value) {
					return
				}
			}
		}
	}
}
