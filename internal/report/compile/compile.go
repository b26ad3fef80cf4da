// Package compile runs the nvcc command that a report is to be about.
package compile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/report"
)

// Compile is a command that has run.
type Compile struct {
	// Outputs are the files that it wrote.
	Outputs []string

	nvcc    string
	command *cmdline.Command
	log     bytes.Buffer
}

// Run runs the command, unchanged, through kernkiln. All that it prints goes to messages.
// A compile that fails gives an *exec.ExitError.
func Run(ctx context.Context, words []string, messages io.Writer) (*Compile, error) {
	if len(words) == 0 || strings.TrimSuffix(strings.ToLower(filepath.Base(words[0])), ".exe") != "nvcc" {
		return nil, errors.New("what follows -- must be an nvcc command, as in -- nvcc -c kernel.cu")
	}
	c := &Compile{nvcc: words[0], command: cmdline.Parse(words[1:])}
	if c.Outputs = c.command.Outputs(); len(c.Outputs) == 0 || c.command.Has("dryrun") || slices.Contains(c.Outputs, os.DevNull) {
		return nil, errors.New("the command writes no file to report on")
	}
	return c, runFront(ctx, words, nil, io.MultiWriter(messages, &c.log))
}

func runFront(ctx context.Context, words, env []string, output io.Writer) error {
	front, err := companion.Path(companion.Front)
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, front, words...)
	child.Env, child.Stdin, child.Stdout, child.Stderr = env, os.Stdin, output, output
	// An interrupt lets it end its stages and clean up.
	child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(os.Interrupt) }, 5*time.Second
	return child.Run()
}

// FillSpills settles the spills that the outputs do not record. Unless the command itself had
// ptxas print them, that takes a second compile into a scratch directory: -Xptxas -v changes
// what nvcc writes, so it is never added to the user's own.
func (c *Compile) FillSpills(ctx context.Context, r *report.Report) error {
	r.FillSpills(c.log.String())
	if !slices.ContainsFunc(r.Kernels, func(k *report.Kernel) bool { return k.SpillStores == nil }) {
		return nil
	}
	words := c.deviceOnly()
	if words == nil {
		return nil
	}
	scratch, err := os.MkdirTemp("", "kernkiln-spills-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// The parsed command has the words of these variables already.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, cmdline.PrependVariable+"=") || strings.HasPrefix(entry, cmdline.AppendVariable+"=")
	})
	// A cache of its own keeps this compile out of stats, why and trace.
	env = append(env, "KERNKILN_DIR="+filepath.Join(scratch, "cache"), "KERNKILN_RESIDENT_IDLE=0", "KERNKILN_AUDIT=0")
	var log bytes.Buffer
	if err := runFront(ctx, append(words, "-Xptxas", "-v", "-odir", scratch), env, &log); err != nil {
		return fmt.Errorf("compiling again with -Xptxas -v: %w\n%s", err, bytes.TrimSpace(log.Bytes()))
	}
	r.FillSpills(log.String())
	return nil
}

// leavesFiles are the options that say where to stop, or what to write and where.
var leavesFiles = []string{
	"cubin", "fatbin", "compile", "device-c", "device-w", "device-link", "link", "lib", "run", "run-args", "relocatable-device-code",
	"output-file", "output-directory", "keep", "keep-dir", "save-temps", "objdir-as-tempdir", "time", "fdevice-time-trace",
	"generate-dependencies-with-compile", "generate-nonsystem-dependencies-with-compile",
	"dependency-output", "dependency-target-name", "generate-dependency-targets",
}

// deviceOnly is the command cut down to the device code of its sources, or nil if it has no source.
func (c *Compile) deviceOnly() []string {
	words, sources := []string{c.nvcc, "-fatbin", fmt.Sprintf("-rdc=%t", c.command.Relocatable())}, 0
	for _, arg := range c.command.Args {
		if arg.IsInput() {
			if ending := filepath.Ext(arg.Value); ending != ".cu" && ending != ".ptx" && c.command.Value("x") != "cu" {
				continue
			}
			sources++
		}
		if !arg.Is(leavesFiles...) {
			words = append(words, arg.Words...)
		}
	}
	if sources == 0 {
		return nil
	}
	return words
}
