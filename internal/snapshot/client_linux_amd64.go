package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/machine"
	"github.com/kernkiln/kernkiln/internal/proc"
)

// patience is how long the resident process may take to answer before the compile goes on without it.
const patience = time.Second

// Run has the resident process serve a request, and starts it if a prefix recurs. After an
// error the front end must be run in the usual way, and the request's directory may hold its litter.
func Run(ctx context.Context, settings Settings, request *Request, watch proc.Watch) (result proc.Result, reused bool, err error) {
	if err := checkLimits(); err != nil {
		return result, false, err
	}
	connection, err := connect(settings, request.Recurring > 0)
	if err != nil {
		return result, false, err
	}
	defer connection.Close()
	c := &client{connection: connection, decoder: json.NewDecoder(connection), started: watch.Started}
	_ = connection.SetDeadline(time.Now().Add(patience))
	if err = errors.Join(json.NewEncoder(connection).Encode(request), c.decoder.Decode(&c.last)); err != nil {
		return result, false, err
	}
	_ = connection.SetDeadline(time.Time{})
	result = proc.Supervise(ctx, c, watch)
	if result.Ended == 0 && (c.last.Exit == nil || c.last.Exit.Signal != 0) {
		return result, false, fmt.Errorf("the snapshot gave no result: %s", c.last.Declined)
	}
	return result, c.last.Reused, nil
}

// client is a process that the resident one runs.
type client struct {
	connection *os.File
	decoder    *json.Decoder
	started    func(pid int)
	pid        atomic.Int64
	last       reply
}

func (c *client) Pid() int { return int(c.pid.Load()) }

func (c *client) Kill() {
	if raw, err := c.connection.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
	_ = c.connection.SetDeadline(time.Now().Add(patience / 2))
}

// Wait hides a signal. The usual run that follows shows whether the input is to blame.
func (c *client) Wait() proc.Exit {
	for c.last.Exit == nil && c.last.Declined == "" && c.decoder.Decode(&c.last) == nil {
		if c.pid.Store(int64(c.last.Pid)); c.last.Pid != 0 && c.started != nil {
			c.started(c.last.Pid)
		}
	}
	if c.last.Exit == nil || c.last.Exit.Signal != 0 {
		return proc.Exit{Status: 1}
	}
	return *c.last.Exit
}

func socketDir(cacheDir string) string { return filepath.Join(cacheDir, "resident") }

// socketName differs for each sandbox, cgroup, priority and build of kernkiln,
// so that a copy runs under the same confinement as the call that asked for it.
func socketName(settings Settings) string {
	key := digest.NewKey("resident").Add(fmt.Sprint(os.Geteuid(), settings.Memory, settings.Idle))
	for _, namespace := range []string{"pid", "mnt", "user"} {
		target, _ := os.Readlink("/proc/self/ns/" + namespace)
		key.Add(target)
	}
	cgroup, _ := os.ReadFile("/proc/self/cgroup")
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	var self unix.Stat_t
	var cores unix.CPUSet
	var stack unix.Rlimit
	_, _, _ = unix.Stat("/proc/self/exe", &self), unix.SchedGetaffinity(0, &cores), unix.Getrlimit(unix.RLIMIT_STACK, &stack)
	return key.Add(string(cgroup), fmt.Sprint(priority, self.Ino, self.Mtim, cores, stack)).Sum().String()[:24]
}

func connect(settings Settings, start bool) (*os.File, error) {
	dir, name := socketDir(settings.CacheDir), socketName(settings)
	if start {
		_ = os.MkdirAll(dir, 0o700) // opening it tells
	}
	handle, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	// A socket's path may have only 107 bytes.
	address := &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/%s", handle.Fd(), name)}
	connection, err := dial(address)
	if err == nil || !start {
		return connection, err
	}
	if err := launch(settings, filepath.Join(dir, name), address); errors.Is(err, unix.EWOULDBLOCK) {
		time.Sleep(5 * time.Millisecond) // another stage is starting it
	}
	return dial(address)
}

func dial(address *unix.SockaddrUnix) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.Connect(fd, address); err == nil && !isOwnUser(fd) {
		err = errors.New("another user listens on the socket")
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "resident"), nil
}

func isOwnUser(socket int) bool {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return err == nil && int(peer.Uid) == os.Geteuid()
}

// launch listens before the resident process starts, so that the first request need not wait for it.
func launch(settings Settings, path string, address *unix.SockaddrUnix) error {
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	listener := os.NewFile(uintptr(fd), "listener")
	defer listener.Close()
	os.Remove(path)
	encoded, err := json.Marshal(settings)
	if err = errors.Join(err, unix.Bind(fd, address), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		return err
	}
	return background.Start(Job, []string{path, string(encoded)}, []string{}, listener, lock)
}

// Stop makes every resident process of a cache leave, once its running stages are done.
func Stop(cacheDir string) { os.RemoveAll(socketDir(cacheDir)) }

// checkLimits refuses a call whose limits a copy would not inherit.
func checkLimits() error {
	if !machine.OwnsProc() {
		return errors.New("/proc is missing, or belongs to another PID namespace")
	}
	for _, resource := range []int{unix.RLIMIT_AS, unix.RLIMIT_DATA, unix.RLIMIT_CPU, unix.RLIMIT_FSIZE} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) != nil || limit.Cur != unix.RLIM_INFINITY {
			return errors.New("ulimit limits memory, processor time or file size")
		}
	}
	return nil
}

// Check says why snapshots cannot be used here, or returns nil.
func Check() error {
	if err := checkLimits(); err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid, err := syscall.ForkExec("/proc/self/exe", []string{"kernkiln"}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Ptrace: true}})
	if err != nil {
		return fmt.Errorf("ptrace is not allowed: %w", err)
	}
	t := &tracee{pid: pid}
	defer t.kill()
	if _, err := t.wait(); err != nil {
		return fmt.Errorf("ptrace is not allowed: %w", err)
	}
	return nil
}

// DirIdentity tells a directory from a later one of the same name. A snapshot keeps its own from being reused.
func DirIdentity(dir string) string {
	var st unix.Stat_t
	_ = unix.Stat(dir, &st) // the run itself will fail
	return fmt.Sprint(st.Dev, st.Ino)
}
