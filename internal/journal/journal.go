package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// Journal is a run of segments, which are files of lines. A line is a checksum in hexadecimal, a
// space, and a record in JSON.
//
//	current              takes the new lines
//	previous             is full, but a call that opened it as current may still add a line
//	older/NUMBER-COUNT   are the earlier ones, each with its count of compiles
//	totals               counts every call before those of previous
type Journal struct {
	dir string
	limits
}

type limits struct {
	// segmentSize is small because stats reads two segments whole.
	segmentSize int64
	// The older segments are dropped once the rest have keptCompiles, or beyond keptSegments.
	keptCompiles, keptSegments int
}

// Open touches no file. The directory's name holds the format version.
func Open(cacheDir string) Journal {
	if cacheDir == "" {
		return Journal{}
	}
	return Journal{filepath.Join(cacheDir, "journal1"), limits{segmentSize: 2 << 20, keptCompiles: 50_000, keptSegments: 512}}
}

func (j Journal) path(name string) string { return j.dir + "/" + name }

// The line starts with a line end, so that one cut short by a full disk spoils no other.
func line(value any) []byte {
	text, _ := json.Marshal(value) // plain data always encodes
	out := strconv.AppendUint([]byte{'\n'}, xxhash.Sum64(text), 16)
	return append(append(out, ' '), text...)
}

func payload(line []byte) ([]byte, bool) {
	sum, text, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
	wanted, err := strconv.ParseUint(string(sum), 16, 64)
	return text, err == nil && wanted == xxhash.Sum64(text)
}

// Append adds a record with one write, which needs no lock.
func (j Journal) Append(record *Record) error { return j.append(line(record)) }

func (j Journal) append(text []byte) error {
	if j.dir == "" {
		return nil
	}
	open := func() (*os.File, error) {
		return os.OpenFile(j.path("current"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	}
	file, err := open()
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(j.dir, 0o700) == nil {
		file, err = open()
	}
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	info, statErr := file.Stat()
	if err = errors.Join(err, statErr, file.Close()); err != nil || info.Size() < j.segmentSize {
		return err
	}
	return j.rotate()
}

// Prepare does the encoder's one-time work, which a hit can have done on another core.
func Prepare() { line(&Record{}) }
