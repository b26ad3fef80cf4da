package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/digest"
)

// Usage is how much a store holds.
type Usage struct {
	Items int   `json:"items"`
	Bytes int64 `json:"bytes"`
}

// diskSize rounds up to whole blocks, so that many small items are not counted as nothing.
func diskSize(size int64) int64 { return (size + 4095) &^ 4095 }

var sizeID = digest.NewKey("size of the store").Sum()

// updateSize changes the running total, which spares each call a walk of the store.
func (s *Store) updateSize(change func(total int64, known bool) int64) (int64, error) {
	lock := flock.New(filepath.Join(s.dir, "size.lock"))
	if err := lock.Lock(); err != nil {
		return 0, err
	}
	defer lock.Close()
	path := filepath.Join(s.dir, "size")
	framed, _ := os.ReadFile(path)
	data, known := unframe(sizeID, framed)
	total, _ := binary.Varint(data)
	total = change(total, known)
	return total, atomicfile.Write(path, frame(sizeID, binary.AppendVarint(nil, total)), 0o600)
}

func (s *Store) account(added int64) error {
	total, err := s.updateSize(func(total int64, known bool) int64 {
		if !known {
			return s.Usage().Bytes
		}
		return total + added
	})
	if err != nil || total <= s.maxSize {
		return err
	}
	lock := flock.New(filepath.Join(s.dir, "trim.lock"))
	if ours, err := lock.TryLock(); !ours {
		return err
	}
	defer lock.Close()
	_, err = s.Trim(s.maxSize / 10 * 9) // the slack keeps walks rare
	return err
}

type item struct {
	path string
	size int64
	used int64
}

// abandonedAfter is the age at which a half-written file has no writer.
const abandonedAfter = 10 * time.Minute

func (s *Store) walk(visit func(item)) {
	shards, _ := os.ReadDir(s.dir)
	for _, shard := range shards {
		dir := filepath.Join(s.dir, shard.Name())
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			info, err := entry.Info()
			path := filepath.Join(dir, entry.Name())
			switch {
			case err != nil:
			case !strings.HasPrefix(entry.Name(), atomicfile.TempPrefix):
				visit(item{path, diskSize(info.Size()), info.ModTime().UnixNano()})
			case time.Since(info.ModTime()).Abs() > abandonedAfter:
				os.Remove(path)
			}
		}
	}
}

// Usage walks the store.
func (s *Store) Usage() Usage {
	var usage Usage
	s.walk(func(it item) { usage.Items, usage.Bytes = usage.Items+1, usage.Bytes+it.size })
	return usage
}

// Trim removes the least recently used items until at most limit bytes remain, and returns what went.
func (s *Store) Trim(limit int64) (Usage, error) {
	var removed Usage
	counted, err := s.updateSize(func(total int64, _ bool) int64 { return total })
	if errors.Is(err, fs.ErrNotExist) {
		return removed, nil
	} // any other failure, such as a full disk, is a reason to go on
	var items []item
	var total int64
	now := time.Now().Add(time.Minute).UnixNano()
	s.walk(func(it item) {
		if it.used > now {
			it.used = 0 // dated before the clock was set back; it must not outlive everything else
		}
		items, total = append(items, it), total+it.size
	})
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(a.used, b.used) })
	for _, it := range items {
		if total <= limit {
			break
		}
		if err := os.Remove(it.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return removed, err
		}
		total, removed.Items, removed.Bytes = total-it.size, removed.Items+1, removed.Bytes+it.size
	}
	// What other calls counted during the walk is kept.
	_, err = s.updateSize(func(latest int64, _ bool) int64 { return total + max(0, latest-counted) })
	return removed, err
}

// Verify reads every item and removes those that are damaged.
func (s *Store) Verify() (sound, damaged int) {
	s.walk(func(it item) {
		name, plain := strings.CutSuffix(filepath.Base(filepath.Dir(it.path))+filepath.Base(it.path), plainSuffix)
		var id digest.Digest
		ok := id.UnmarshalText([]byte(name)) == nil
		if ok && plain {
			ok = s.plainIsSound(id, it.path)
		} else if ok {
			framed, err := os.ReadFile(it.path)
			if errors.Is(err, fs.ErrNotExist) {
				return
			}
			_, ok = unframe(id, framed)
		}
		if ok {
			sound++
		} else {
			damaged++
			os.Remove(it.path)
		}
	})
	return sound, damaged
}
