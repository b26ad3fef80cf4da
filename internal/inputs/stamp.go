package inputs

import (
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"
)

// status is what one stat call says of a path.
type status struct {
	exists, isDir, isLink bool
	// dangling marks a link to nothing, whose target may appear without changing the link's directory.
	dangling bool
	size     int64
	// stamp changes whenever the content may have. It includes the change time,
	// which no program can set back as it can the modification time.
	stamp             uint64
	changed, modified time.Time
}

func stampOf(fields ...uint64) uint64 {
	var buffer [64]byte
	packed := buffer[:0]
	for _, field := range fields {
		packed = binary.LittleEndian.AppendUint64(packed, field)
	}
	return xxhash.Sum64(packed) | 1 // zero means "no stamp"
}

// settledBefore reports whether the last change was in an earlier tick of the file
// system's clock than moment. If so, any later change gives another stamp.
func (s status) settledBefore(moment time.Time) bool {
	changed := s.changed
	if changed.Nanosecond() == 0 {
		changed = changed.Add(2 * time.Second) // a file system that keeps whole seconds, or FAT's two
	}
	return changed.Before(moment)
}

// stamps are the most recent stamps under which a file was seen with its recorded
// content. Several let checkouts that share an entry all skip the reading.
type stamps [3]uint64

func (s *stamps) has(stamp uint64) bool { return s[0] == stamp || s[1] == stamp || s[2] == stamp }

func (s *stamps) add(stamp uint64) { *s = stamps{stamp, s[0], s[1]} }
