package journal

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
)

// olderSegment is a full segment that the totals count. Numbers start at 1 unless calls before it are lost.
type olderSegment struct{ number, compiles int }

func (s olderSegment) name() string {
	return "older/" + strconv.Itoa(s.number) + "-" + strconv.Itoa(s.compiles)
}

// older lists the newest first.
func (j Journal) older() (segments []olderSegment) {
	entries, _ := os.ReadDir(j.path("older")) // it is missing until the second rotation
	for _, entry := range entries {
		before, after, _ := strings.Cut(entry.Name(), "-")
		number, _ := strconv.Atoi(before)
		if compiles, err := strconv.Atoi(after); err == nil && number > 0 {
			segments = append(segments, olderSegment{number, compiles})
		}
	}
	slices.SortFunc(segments, func(a, b olderSegment) int { return b.number - a.number })
	return segments
}

// HasDropped reports whether some calls have left only their totals behind.
func (j Journal) HasDropped() bool {
	if older := j.older(); len(older) > 0 {
		return older[len(older)-1].number > 1
	}
	return j.count().Calls > 0
}

func (j Journal) rotate() error {
	lock := flock.New(j.path("lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if info, err := os.Stat(j.path("current")); err != nil || info.Size() < j.segmentSize {
		return nil // another call has rotated it
	}
	if previous := j.read("previous"); previous != nil {
		if err := j.retire(previous); err != nil {
			return err
		}
	}
	return os.Rename(j.path("current"), j.path("previous"))
}

// retire moves the previous segment into the totals and among the older ones, and drops the oldest.
func (j Journal) retire(previous []byte) error {
	older := j.older()
	retired := olderSegment{1, bytes.Count(previous, []byte(`"sources":`))}
	if len(older) > 0 {
		retired.number = older[0].number + 1
	} else if j.HasDropped() {
		retired.number = 2
	}
	if err := os.MkdirAll(j.path("older"), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(j.path("totals"), line(j.count(previous)), 0o600); err != nil {
		return err
	}
	if err := os.Rename(j.path("previous"), j.path(retired.name())); err != nil {
		return err
	}
	kept := retired.compiles
	for i, segment := range older {
		if kept >= j.keptCompiles || i+1 >= j.keptSegments {
			_ = os.Remove(j.path(segment.name())) // the next rotation tries again
		}
		kept += segment.compiles
	}
	return nil
}
