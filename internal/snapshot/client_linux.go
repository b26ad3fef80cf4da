//go:build amd64 || arm64

package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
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

// service differs for each sandbox, cgroup, priority and build of kernkiln,
// so that a copy runs under the same confinement as the call that asked for it.
func service(settings Settings) background.Service {
	key := digest.NewKey("resident").Add(fmt.Sprint(os.Geteuid(), settings.Memory, settings.Idle)).Add(background.Namespaces("pid", "user")...)
	cgroup, _ := os.ReadFile("/proc/self/cgroup")
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	var self unix.Stat_t
	var cores unix.CPUSet
	var stack unix.Rlimit
	_, _, _ = unix.Stat("/proc/self/exe", &self), unix.SchedGetaffinity(0, &cores), unix.Getrlimit(unix.RLIMIT_STACK, &stack)
	key.Add(string(cgroup), fmt.Sprint(priority, self.Ino, self.Mtim, cores, stack))
	return background.Service{CacheDir: settings.CacheDir, Name: key.Sum().String()[:24]}
}

func connect(settings Settings, start bool) (*os.File, error) {
	resident := service(settings)
	connection, err := resident.Dial()
	if err == nil || !start {
		return connection, err
	}
	encoded, _ := json.Marshal(settings) // plain data always encodes
	if errors.Is(resident.Launch(Job, []string{string(encoded)}, []string{}), background.ErrRunning) {
		time.Sleep(5 * time.Millisecond) // another stage is starting it
	}
	return resident.Dial()
}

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
