// Package workdir gives each call a private directory, and removes those whose calls were killed.
package workdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/kernkiln/kernkiln/internal/machine"
)

// ClaimPrefix starts the name of a lock file that lies beside the work directories, and is swept with them.
const ClaimPrefix = ".kernkiln-claim-"

const (
	prefix   = ".kernkiln-work-"
	lockName = "lock"
	// newFor is how long a directory may be without its lock file before it counts as abandoned.
	newFor = time.Minute
	// probeRoom is more than nvcc's probe of the host compiler writes.
	probeRoom = 64 << 10
)

// Dir is a directory that only this call uses. Its name is random, because process ids
// repeat across sandboxes, and a lock shows that its owner lives, for the same reason.
type Dir struct {
	// Path is absolute, and short and plain enough for any tool or shell.
	Path string
	// CacheError says why the directory is not in the cache directory, if it is not.
	CacheError error

	real   string
	lock   *flock.Flock
	opened sync.Once
	handle *os.File
}

// New makes a directory in the cache directory. Failing that it uses the first of
// the others that can be written, and last the system's temporary directory.
func New(cacheDir string, others ...string) (*Dir, error) {
	cacheError := errors.New("there is no home directory of your own, and KERNKILN_DIR is not set")
	if cacheDir != "" {
		parent := filepath.Join(cacheDir, "work")
		if cacheError = os.MkdirAll(parent, 0o700); cacheError == nil {
			var dir *Dir
			if dir, cacheError = create(parent); cacheError == nil {
				return dir, nil
			}
		}
	}
	for _, parent := range append(others, os.TempDir()) {
		if dir, err := create(parent); err == nil {
			dir.CacheError = cacheError
			return dir, nil
		}
	}
	return nil, fmt.Errorf("there is nowhere to work: %w", cacheError)
}

func create(parent string) (*Dir, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	Sweep(parent)
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	// The lock gets its name once it is held, so that a sweep never finds it free.
	dir := &Dir{Path: path, real: path, lock: flock.New(filepath.Join(path, lockName+".new"))}
	if err = dir.lock.Lock(); err != nil {
		dir.Remove()
		return nil, err
	}
	_ = os.Rename(dir.lock.Path(), filepath.Join(path, lockName)) // Windows refuses; it also refuses the sweep
	if err := dir.Lacks(probeRoom); err != nil {
		dir.Remove()
		return nil, err
	}
	if !isPlain(path) {
		dir.Path = dir.shortPath()
	}
	return dir, nil
}

// shortPath names the directory through /proc, where there is one.
func (d *Dir) shortPath() string {
	d.opened.Do(func() {
		if machine.OwnsProc() {
			d.handle, _ = os.Open(d.real)
		}
	})
	if d.handle == nil {
		return d.real
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), d.handle.Fd())
}

// ShortTemp is an assignment for whatever runs nvlink. That of CUDA 12.0 fails at link-time
// optimization, with "elfLink internal error", once TMPDIR has about 60 characters.
func (d *Dir) ShortTemp() string { return "TMPDIR=" + d.shortPath() }

func isPlain(path string) bool {
	return len(path) < 160 && !strings.ContainsFunc(path, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune("\"'`$\\,;=&|<>()*?[]{}#", r)
	})
}

// Environ returns env with every temporary directory pointed here.
func (d *Dir) Environ(env []string) []string {
	return append(env[:len(env):len(env)], "TMPDIR="+d.Path, "TMP="+d.Path, "TEMP="+d.Path)
}

// Lacks returns the error of a full disk or quota if size more bytes cannot be written here.
// It tries, because the free space that a file system reports ignores quotas.
func (d *Dir) Lacks(size int) error {
	file, err := os.CreateTemp(d.real, "")
	if err == nil {
		defer os.Remove(file.Name())
		_, err = file.Write(make([]byte, size))
		err = errors.Join(err, file.Close())
	}
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT} {
		if errors.Is(err, full) {
			return fmt.Errorf("%s: %w", filepath.Dir(d.real), full)
		}
	}
	return nil
}

// Elbowroom is the space below which a tool's failure is put down to the disk.
// A tool that met a full disk may have removed what it had written.
const Elbowroom = 16 << 20

// Remove deletes the directory.
func (d *Dir) Remove() {
	if d.handle != nil {
		d.handle.Close()
	}
	d.lock.Close()
	os.RemoveAll(d.real)
}

// Sweep removes the work directories in parent whose owners are gone.
func Sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		path := filepath.Join(parent, entry.Name())
		if strings.HasPrefix(entry.Name(), prefix) && entry.IsDir() && isAbandoned(path, filepath.Join(path, lockName)) ||
			strings.HasPrefix(entry.Name(), ClaimPrefix) && isAbandoned(path, path) {
			os.RemoveAll(path)
		}
	}
}

func isAbandoned(path, lockPath string) bool {
	lock := flock.New(lockPath, flock.SetFlag(os.O_RDWR))
	defer lock.Close()
	free, err := lock.TryLock()
	if errors.Is(err, os.ErrNotExist) {
		info, err := os.Stat(path)
		return err == nil && time.Since(info.ModTime()).Abs() > newFor
	}
	return free
}
