//go:build unix

package companion

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// Replace replaces this process by a program. It returns only on failure.
func Replace(path string, args []string) error {
	return &os.PathError{Op: "exec", Path: path, Err: syscall.Exec(path, args, os.Environ())}
}

// Supervise runs a companion in a process group of its own, and ends as it does. If this process
// is killed outright, the companion lives to end its stages, remove its files and return make's tokens.
func Supervise(name string, args []string) error {
	path, err := Path(name)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	for _, ending := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(ending) {
			signal.Notify(signals, ending)
		}
	}
	runtime.LockOSThread() // the kernel signals the companion when this thread ends
	attributes := warnedOfParentsDeath()
	attributes.Setpgid = true
	signal.Ignore(syscall.SIGTTOU) // under `stty tostop`, a group in the background would be stopped as it prints
	// Where the kernel gives huge pages unasked, a call that waits for a slot would hold several times its heap.
	env := os.Environ()
	if _, set := os.LookupEnv("GODEBUG"); !set {
		env = append(env, "GODEBUG=disablethp=1")
	}
	child, err := os.StartProcess(path, args, &os.ProcAttr{Env: env, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}, Sys: attributes})
	if err != nil {
		return err
	}
	received := make(chan syscall.Signal, 1)
	go func() {
		received <- (<-signals).(syscall.Signal)
		_ = child.Signal(syscall.SIGTERM)
	}()
	state, err := child.Wait()
	if err != nil {
		return err
	}
	status := state.ExitCode()
	select {
	case ending := <-received:
		// A shell stops a loop only if the command died of the signal.
		signal.Reset(ending)
		_ = syscall.Kill(os.Getpid(), ending)
		time.Sleep(100 * time.Millisecond)
		status = 128 + int(ending)
	default:
		if waited := state.Sys().(syscall.WaitStatus); waited.Signaled() {
			status = 128 + int(waited.Signal())
		}
	}
	os.Exit(status)
	return nil
}
