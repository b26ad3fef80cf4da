// Package store keeps compressed, checksummed items on disk under their digests.
// Any number of processes may use one store, and any item may vanish at any time.
package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/digest"
)

// Store is one cache directory. With no directory it is always empty.
type Store struct {
	dir     string
	maxSize int64
	added   atomic.Int64

	mu      sync.Mutex
	failure error
}

// Open touches no file, so it costs a hit nothing. The directory's name holds the format version.
func Open(cacheDir string, maxSize int64) *Store {
	if cacheDir == "" {
		return &Store{}
	}
	return &Store{dir: filepath.Join(cacheDir, "store1"), maxSize: maxSize}
}

func (s *Store) path(id digest.Digest) string {
	name := id.String()
	return s.dir + "/" + name[:2] + "/" + name[2:]
}

// Get returns an item and marks it as used. A damaged item is removed, and reported as absent.
func (s *Store) Get(id digest.Digest) ([]byte, bool) {
	if s.dir == "" {
		return nil, false
	}
	path := s.path(id)
	framed, err := os.ReadFile(path)
	if err != nil {
		return nil, false
	}
	data, ok := unframe(id, framed)
	if !ok {
		os.Remove(path)
		return nil, false
	}
	touch(path)
	return data, true
}

// Used returns when an item was last written or read, or the zero time if it is absent.
func (s *Store) Used(id digest.Digest) time.Time {
	if info, err := os.Stat(s.path(id)); s.dir != "" && err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// Put saves an item. A failure costs only a later miss, so it is kept for Close to report.
func (s *Store) Put(id digest.Digest, data []byte) { s.write(s.path(id), frame(id, data)) }

func (s *Store) write(path string, data []byte) {
	if s.dir == "" {
		return
	}
	var replaced int64
	if old, err := os.Stat(path); err == nil {
		replaced = diskSize(old.Size())
	}
	err := atomicfile.Write(path, data, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = atomicfile.Write(path, data, 0o600)
		}
	}
	if err != nil {
		s.mu.Lock()
		s.failure = err
		s.mu.Unlock()
		return
	}
	s.added.Add(diskSize(int64(len(data))) - replaced)
}

// Close counts what was written, evicts if the store is over its limit, and returns the last failure to write.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if added := s.added.Swap(0); added != 0 && s.failure == nil {
		return s.account(added)
	} else if added != 0 {
		_ = s.account(added) // the first failure is the one to report
	}
	return s.failure
}

func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) } // a read-only cache still hits
