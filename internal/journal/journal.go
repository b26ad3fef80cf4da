package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"

	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/gofrs/flock"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
)

// Journal is two files of lines, the current and the previous, and the totals of all
// earlier ones. A line is a checksum in hexadecimal, a space, and a record in JSON.
type Journal struct{ dir string }

// segmentSize keeps the records of at least some 20,000 compiles.
const segmentSize = 48 << 20

// Open touches no file. The directory's name holds the format version.
func Open(cacheDir string) Journal {
	if cacheDir == "" {
		return Journal{}
	}
	return Journal{filepath.Join(cacheDir, "journal1")}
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
	if err = errors.Join(err, statErr, file.Close()); err != nil || info.Size() < segmentSize {
		return err
	}
	return j.locked(j.rotate)
}

func (j Journal) locked(do func() error) error {
	lock := flock.New(j.path("lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

func (j Journal) rotate() error {
	if info, err := os.Stat(j.path("current")); err != nil || info.Size() < segmentSize {
		return nil // another call has rotated it
	}
	if err := atomicfile.Write(j.path("totals"), line(j.count("previous")), 0o600); err != nil {
		return err
	}
	return os.Rename(j.path("current"), j.path("previous"))
}

// lines yields the JSON of each sound line. It is valid only until the next.
func (j Journal) lines(names ...string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, name := range names {
			file, err := os.Open(j.path(name))
			if err != nil || j.dir == "" {
				continue
			}
			defer file.Close()
			scanner := bufio.NewScanner(file)
			scanner.Buffer(make([]byte, 1<<20), 2*segmentSize)
			for scanner.Scan() {
				if text, ok := payload(scanner.Bytes()); ok && !yield(text) {
					return
				}
			}
		}
	}
}

// Records yields, in the order in which they ended, the calls whose JSON holds the given text.
func (j Journal) Records(holding string) iter.Seq[*Record] {
	quoted, _ := json.Marshal(holding)
	return func(yield func(*Record) bool) {
		for text := range j.lines("previous", "current") {
			var record Record
			if bytes.Contains(text, quoted[1:len(quoted)-1]) && json.Unmarshal(text, &record) == nil && record.Outcome != "" && !yield(&record) {
				return
			}
		}
	}
}

// Prepare does the encoder's one-time work, which a hit can have done on another core.
func Prepare() { line(&Record{}) }
