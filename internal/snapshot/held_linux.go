//go:build amd64 || arm64

package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kernkiln/kernkiln/internal/digest"
)

// held is a front end paused within the prefix of its input.
type held struct {
	tracee
	// reached is how much of its input it has read.
	reached int
	// read has the digests of the other files that it has opened, which a request must match.
	read map[string]digest.Digest
	// written is what it has left in its directory, its streams included.
	written map[string][]byte
	open    []openFile
	// inFilesDir says that its current directory is that of its files.
	inFilesDir bool
}

// openFile is a descriptor for a file of the directory; the directory itself has an empty name.
type openFile struct {
	fd, flags int
	name      string
	offset    int64
}

// hold runs a request in dir until it is about to read past length bytes of its input.
func hold(request *Request, length int, dir string, started func(pid int)) (*held, error) {
	for name := range request.Files {
		if err := os.Link(filepath.Join(request.FilesDir, name), filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	h := &held{read: map[string]digest.Digest{}, written: map[string][]byte{}, inFilesDir: request.Cwd == ""}
	var err error
	if h.pid, err = startTraced(request, dir); err != nil {
		return nil, err
	}
	started(h.pid)
	if err = h.runTo(request, int64(length)); err == nil {
		err = h.survey(request, dir)
	}
	if err != nil {
		h.kill()
		return nil, err
	}
	return h, nil
}

func startTraced(request *Request, dir string) (int, error) {
	var fds []uintptr
	for _, open := range []func() (*os.File, error){
		func() (*os.File, error) { return os.Open(os.DevNull) },
		func() (*os.File, error) { return os.Create(filepath.Join(dir, StdoutFile)) },
		func() (*os.File, error) { return os.Create(filepath.Join(dir, StderrFile)) },
		func() (*os.File, error) { return os.Open(dir) },
	} {
		file, err := open()
		if err != nil {
			return 0, err
		}
		defer file.Close()
		fds = append(fds, file.Fd())
	}
	if request.Cwd != "" {
		dir = request.Cwd
	}
	return syscall.ForkExec(request.Path, request.Args, &syscall.ProcAttr{
		Dir: dir, Env: request.Env, Files: fds, Sys: &syscall.SysProcAttr{Ptrace: true, Pdeathsig: syscall.SIGKILL},
	})
}

func (h *held) runTo(request *Request, length int64) error {
	if _, err := h.wait(); err != nil {
		return err
	}
	if err := syscall.PtraceSetOptions(h.pid, traceOptions); err != nil {
		return err
	}
	offsets := map[uint64]int64{} // of each descriptor for the input
	for {
		call, err := h.enter()
		if err != nil {
			return err
		}
		offset, onInput := offsets[call.args[0]]
		opening := ""
		switch call.number {
		case unix.SYS_READ:
			if onInput && offset+int64(call.args[2]) > length {
				return h.postpone(call)
			}
		case sysOpen:
			opening = h.text(call.args[0])
		case unix.SYS_OPENAT:
			opening = h.text(call.args[1])
		case unix.SYS_MMAP, unix.SYS_PREAD64, unix.SYS_READV, unix.SYS_PREADV, unix.SYS_DUP, sysDup2, unix.SYS_DUP3:
			if _, mapsInput := offsets[call.args[4]]; call.number == unix.SYS_MMAP && mapsInput || call.number != unix.SYS_MMAP && onInput {
				return errors.New("the front end does not read its input in order")
			}
		case unix.SYS_CLONE, unix.SYS_CLONE3, sysFork, sysVfork, unix.SYS_EXECVE:
			return errors.New("the front end starts a thread or a program")
		}
		name := filepath.Base(opening)
		sum, given := request.Files[name]
		// The module id is read when it is first needed. To stop before that serves every source.
		if given && name != request.Input && (request.Shared || int64(h.reached+worthwhileGain) > length) {
			return h.postpone(call)
		}
		result, err := h.leave()
		if err != nil {
			return err
		}
		switch {
		case result < 0:
		case name == request.Input:
			offsets[uint64(result)] = 0
		case given:
			h.read[name] = sum
		case onInput && call.number == unix.SYS_READ:
			offsets[call.args[0]] += result
			h.reached = max(h.reached, int(offsets[call.args[0]]))
		case onInput && call.number == unix.SYS_LSEEK:
			offsets[call.args[0]] = result
		case call.number == unix.SYS_CLOSE:
			delete(offsets, call.args[0])
		}
	}
}

// survey notes all that ties the process to its directory, so that a copy can be moved to another.
func (h *held) survey(request *Request, dir string) error {
	process := "/proc/" + strconv.Itoa(h.pid)
	realDir, err := os.Readlink(process + "/fd/3")
	if err != nil {
		return err
	}
	if maps, err := os.ReadFile(process + "/maps"); err != nil || bytes.Contains(maps, []byte(realDir)) {
		return errors.New("the front end maps one of its files")
	}
	descriptors, err := os.ReadDir(process + "/fd")
	if err != nil {
		return err
	}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(process + "/fd/" + descriptor.Name())
		if target == os.DevNull {
			continue
		}
		info, _ := os.ReadFile(process + "/fdinfo/" + descriptor.Name())
		name, inDir := strings.CutPrefix(target, realDir)
		file := openFile{name: name}
		file.fd, _ = strconv.Atoi(descriptor.Name())
		if _, err := fmt.Sscanf(string(info), "pos: %d\nflags: %o", &file.offset, &file.flags); err != nil || !inDir {
			return fmt.Errorf("the front end holds %s open", target)
		}
		h.open = append(h.open, file)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if _, given := request.Files[entry.Name()]; !given && err == nil {
			h.written[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

func (h *held) suits(request *Request) bool {
	for name, sum := range h.read {
		if request.Files[name] != sum {
			return false
		}
	}
	return true
}

// spawn starts a copy that goes on with the request's files, and returns its process id.
func (h *held) spawn(request *Request) (int, error) {
	for name, data := range h.written {
		if err := os.WriteFile(filepath.Join(request.FilesDir, name), data, 0o600); err != nil {
			return 0, err
		}
	}
	child, err := h.fork()
	if err != nil {
		return 0, err
	}
	_, err = child.call(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, int(unix.SIGKILL))
	for _, file := range h.open {
		err = errors.Join(err, child.reopen(file.fd, request.FilesDir+file.name, file.flags, file.offset))
	}
	if h.inFilesDir {
		_, moved := child.call(unix.SYS_FCHDIR, 3)
		err = errors.Join(err, moved)
	}
	if err == nil {
		err = child.resume()
	}
	if err != nil {
		child.kill()
	}
	return child.pid, err
}
