package plan

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// Stopped is the error for work that the watchdog or a signal ended, and that has said so.
type Stopped struct{ Status int }

func (s *Stopped) Error() string { return fmt.Sprintf("stopped with status %d", s.Status) }

// Make asks nvcc for its plan. The error is an *Unsupported or a *Stopped.
func Make(ctx context.Context, nvcc string, command *cmdline.Command, work *workdir.Dir, watch proc.Watch) (*Plan, error) {
	if err := Check(command); err != nil {
		return nil, err
	}
	names := &aliases{}
	words, env := dryRunOf(command, names, work)
	cmd := exec.Command(nvcc, words...)
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = env, &stdout, &stderr
	result, err := proc.Run(ctx, cmd, watch)
	switch {
	case err != nil:
		return nil, Unsupportedf("rejected-by-nvcc", "%v", err)
	case result.Ended != 0:
		return nil, &Stopped{result.Status}
	case result.Status != 0:
		message, _, _ := strings.Cut(names.restore(stderr.String()), "\n")
		return nil, Unsupportedf("rejected-by-nvcc", "%s", message)
	}
	p, err := parse(stderr.String(), command, names, work.Path+"/")
	if err == nil {
		p.Stdout = names.restore(stdout.String())
	}
	return p, err
}

// Check refuses a command that is for plain nvcc, whatever its dry run would say.
func Check(command *cmdline.Command) error {
	if command.Problem != nil {
		return Unsupportedf("unreadable-command", "%v", command.Problem)
	}
	for _, arg := range command.Args {
		switch {
		case arg.Option != nil && arg.Option.PassOn != "":
			return Unsupportedf(arg.Option.PassOn, "%s", arg.Words[0])
		case arg.Within != "" && (arg.IsInput() || arg.Is(aliasedOptions...) || arg.Is(ownOptions...)):
			return Unsupportedf("quoted-options-file", "%s holds %s, among quotes or backslashes", arg.Within, arg.Words[0])
		case arg.IsInput() && arg.Value == "-", arg.Is("output-file") && arg.Value == "-":
			return Unsupportedf("standard-streams", "-")
		}
	}
	if len(command.Inputs()) == 0 {
		return Unsupportedf("query", "there is no input file")
	}
	return nil
}

var (
	aliasedOptions = []string{"output-file", "dependency-output"}
	// ownOptions say where nvcc works and how it schedules, which is now kernkiln's business.
	ownOptions  = []string{"keep", "save-temps", "keep-dir", "output-directory", "objdir-as-tempdir", "threads", "jobserver"}
	pathOptions = []string{"include-path", "system-include", "pre-include", "library-path"}
)

func dryRunOf(command *cmdline.Command, names *aliases, work *workdir.Dir) (words, env []string) {
	words, env = command.Respell(work.Environ(os.Environ()), func(arg cmdline.Arg) []string {
		switch {
		case arg.IsInput():
			return []string{names.addInput(arg.Value)}
		case arg.Is(aliasedOptions...):
			return []string{"--" + arg.Option.Long, names.add(arg.Value)}
		case arg.Is(pathOptions...):
			return []string{"--" + arg.Option.Long, shellEscapes.Replace(arg.Value)}
		case arg.Is(ownOptions...):
			return nil
		}
		return arg.Words
	})
	if command.Keeps() {
		words = append(words, "--keep", "--keep-dir", work.Path)
	}
	return append([]string{"--dryrun"}, words...), env
}
