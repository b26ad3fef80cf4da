package companion

import (
	"os"
	"os/signal"
)

// Supervise is Become, which here waits for the companion anyway.
func Supervise(name string, args []string) error { return Become(name, args) }

// Replace runs a program and ends as it does, since Windows cannot replace a process. It returns only on failure.
func Replace(path string, args []string) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // the console sends it to the companion too
	child, err := os.StartProcess(path, args, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return err
	}
	state, err := child.Wait()
	if err == nil {
		os.Exit(state.ExitCode())
	}
	return err
}
