package companion

import (
	"os"
	"os/signal"
)

// Become is Supervise, since Windows cannot replace a process.
func Become(name string, args []string) error { return Supervise(name, args) }

// Supervise runs a companion and ends as it does. It returns only on failure.
func Supervise(name string, args []string) error {
	path, err := Path(name)
	if err != nil {
		return err
	}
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
