package dropin

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// Run runs the program to its end, and returns its exit status as a shell would.
func (s *Session) Run(command []string) (int, error) {
	cmd := exec.Command(command[0], command[1:]...)
	if cmd.Err != nil {
		return 0, cmd.Err
	}
	s.Compiler.Prepare()
	work, err := workdir.New(s.CacheDir)
	if err != nil {
		return 0, err
	}
	defer work.Remove()
	preload, err := library(s.CacheDir, work)
	if err != nil {
		return 0, err
	}
	if strings.ContainsAny(preload, " :$") { // LD_PRELOAD has no quoting
		file, err := os.Open(preload)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		preload = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd())
	}
	cmd.Env = append(os.Environ(), "KERNKILN_RTC_SERVER="+work.Path, appendTo("LD_PRELOAD", preload))
	if s.Library != "" {
		dir, err := linkLibrary(s.Library, work.Path)
		if err != nil {
			return 0, err
		}
		cmd.Env = append(cmd.Env, "KERNKILN_RTC_LIBRARY="+s.Library, appendTo("LD_LIBRARY_PATH", dir))
	}
	listener, err := listen(work.Path)
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan struct{})
	go func() {
		s.serve(ctx, listener)
		close(served)
	}()
	// A descendant that lives on compiles with its own library from here on.
	defer func() {
		listener.Close()
		stop()
		<-served
	}()
	return runInForeground(cmd)
}

func appendTo(variable, entry string) string {
	return variable + "=" + strings.TrimPrefix(os.Getenv(variable)+":"+entry, ":")
}

// linkLibrary returns a directory in which the loader finds the library under its
// usual names, with its builtins, and none of the other libraries that lie beside it.
func linkLibrary(library, parent string) (string, error) {
	library, err := filepath.EvalSymlinks(library)
	if err != nil {
		return "", err
	}
	file, err := elf.Open(library)
	if err != nil {
		return "", fmt.Errorf("%s is not a shared library: %w", library, err)
	}
	defer file.Close()
	links := map[string]string{"libnvrtc.so": library}
	sonames, _ := file.DynString(elf.DT_SONAME)
	for _, soname := range sonames {
		links[filepath.Base(soname)] = library
	}
	entries, _ := os.ReadDir(filepath.Dir(library))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "libnvrtc-builtins.") {
			links[entry.Name()] = filepath.Join(filepath.Dir(library), entry.Name())
		}
	}
	dir, err := os.MkdirTemp(parent, "lib")
	for name, target := range links {
		if err == nil {
			err = os.Symlink(target, filepath.Join(dir, name))
		}
	}
	return dir, err
}

// runInForeground passes signals on, but for those that a terminal has sent to the program too.
func runInForeground(cmd *exec.Cmd) (int, error) {
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) { // as under nohup, which the program must inherit
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	// The kernel ends the program when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			if sig != unix.SIGINT && sig != unix.SIGQUIT || !ownsTerminal() {
				_ = cmd.Process.Signal(sig) // it may have just ended
			}
		case err := <-exited:
			if cmd.ProcessState == nil {
				return 0, err
			}
			return proc.ExitOf(cmd.ProcessState.Sys().(syscall.WaitStatus), cmd.ProcessState.SysUsage().(*syscall.Rusage)).Status, nil
		}
	}
}

func ownsTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
