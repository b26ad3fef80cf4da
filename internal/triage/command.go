package triage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/companion"
)

// driver is the kind of compiler. Its value names the stage of one that shows no stages.
type driver string

const (
	nvcc  driver = "nvcc"
	nvcxx driver = "nvc++"
	nvrtc driver = "nvrtc"
)

// command is the user's command, or a variation of it. It names no file to write.
type command struct {
	driver  driver
	program string
	// phase says where the compiler stops, as in -c.
	phase []string
	flags flags
	// inputs are the user's files, and output is the name that -o gave, without its directory.
	inputs []string
	output string
	// copy, if set, is compiled in a directory of its own, in the place of the first source.
	copy *sourceCopy
}

// sourceCopy is a source, and what its path is like.
type sourceCopy struct {
	text, name string
	// dirName ends the directory's path, which is padded to dirLength.
	dirName   string
	dirLength int
}

var (
	phaseOptions = strings.Fields("cuda preprocess generate-dependencies generate-nonsystem-dependencies " +
		"ptx optix-ir ltoir cubin fatbin compile device-link lib link")
	// droppedOptions write or remove the user's files, run the program, or hide which stage is running.
	droppedOptions = strings.Fields("dependency-output output-directory objdir-as-tempdir keep save-temps keep-dir " +
		"clean-targets time fdevice-time-trace run run-args threads jobserver verbose")
	// namesOutput matches a tool's own option that writes outside the output's directory.
	namesOutput = regexp.MustCompile(`^(--?save-temps|-Mkeep|-MF|-MJ|-o |--output-file|-aux-info|-dumpdir|--serialize-diagnostics|` +
		`-Wp\\?,-M+D|(-Wl\\?,)?--?(Map|dependency-file)|-f(opt-info|dump-|time-trace|optimization-record-file)[^=]*=|[-/]F[adop])`)
)

func parseCommand(words []string) (command, error) {
	if len(words) > 1 && call.ProgramName(words[0]) == companion.Front {
		words = words[1:]
	}
	c := command{driver: nvcc}
	var err error
	switch name := call.ProgramName(words[0]); {
	case words[0] == "rtc":
		c.driver = nvrtc
		c.program, err = companion.Path(companion.Front)
	case call.IsHPC(name):
		c.driver = nvcxx
		c.program, err = call.Locate(words[0])
	case strings.Contains(name, "nvcc"):
		c.program, err = call.Locate(words[0])
	default:
		err = fmt.Errorf("the command must start with nvcc, nvc++ or rtc, not %q", words[0])
	}
	if err != nil {
		return c, err
	}
	parsed := c.driver.parse(words[1:])
	if parsed.Problem != nil {
		return c, parsed.Problem
	}
	for _, arg := range joinValues(parsed.Args) {
		c.add(arg)
	}
	if host := os.Getenv(hostVariable); host != "" && c.driver == nvcc && !parsed.Has(hostOption) {
		c.flags = append(c.flags, newFlag("-ccbin", host))
	}
	return c, c.validate()
}

// hostVariable and hostOption choose the host compiler.
const (
	hostVariable = "NVCC_CCBIN"
	hostOption   = "compiler-bindir"
)

// parse reads options files for every driver, and nvcc's variables for nvcc alone.
func (d driver) parse(words []string) *cmdline.Command {
	if d == nvcc {
		return cmdline.Parse(words)
	}
	return cmdline.ParseIn("", words)
}

// joinValues gives an option the value that stands apart from it, as in -tp haswell or -Xcompiler -include -Xcompiler a.h.
func joinValues(args []cmdline.Arg) []cmdline.Arg {
	var joined []cmdline.Arg
	for _, arg := range args {
		last := len(joined) - 1
		switch {
		case last >= 0 && arg.Is(forwardingOptions...) && arg.Option == joined[last].Option && !startsOption.MatchString(arg.Value):
			joined[last].Value += " " + arg.Value
		case last >= 0 && arg.IsInput() && !isFile(arg.Value) && !isSource(arg.Value) && joined[last].Option == nil && !joined[last].IsInput():
			joined[last].Words = slices.Concat(joined[last].Words, arg.Words)
		default:
			joined = append(joined, arg)
		}
	}
	return joined
}

func (c *command) add(arg cmdline.Arg) {
	switch {
	case arg.IsInput():
		c.inputs = append(c.inputs, arg.Value)
	case arg.Is("output-file"):
		c.output = filepath.Base(arg.Value)
	case arg.Is("compile", "preprocess"), arg.Is(phaseOptions...) && c.driver != nvcxx:
		c.phase = append(c.phase, arg.Words...)
	case arg.Is(droppedOptions...):
	default:
		if arg.Is("device-c", "device-w") && c.driver == nvcc {
			c.phase = append(c.phase, "-c") // so that the flag can go without the command linking
		}
		for _, flag := range splitFlag(arg) {
			if text, _ := forwarded(flag); !namesOutput.MatchString(text) {
				c.flags = append(c.flags, flag)
			}
		}
	}
}

func (c *command) validate() error {
	if len(c.inputs) == 0 {
		return errors.New("the command names no input file")
	}
	for _, input := range c.inputs {
		if info, err := os.Stat(input); err != nil {
			return err
		} else if !info.Mode().IsRegular() || info.Size() > maxSourceSize && isSource(input) {
			return fmt.Errorf("%s must be a file that can be read many times, of at most %d MiB", input, maxSourceSize>>20)
		}
	}
	if c.driver == nvcxx && c.writesSeveral() {
		return errors.New("give nvc++ one source at a time")
	}
	return nil
}

// writesSeveral reports whether each of several inputs has its own output.
func (c command) writesSeveral() bool {
	return len(c.inputs) > 1 && !cmdline.ParseText(c.phase).Links()
}

func (c command) withFlags(flags flags) command {
	c.flags = flags
	return c
}

func (c command) withCopy(copy sourceCopy) command {
	c.copy = &copy
	return c
}

func (c command) withText(text string) command {
	copy := *c.copy
	copy.text = text
	return c.withCopy(copy)
}

var sourceExtensions = strings.Fields(".cu .cuh .cpp .cc .cxx .c .ii .ptx .f .f90 .cuf")

func isSource(path string) bool {
	return slices.Contains(sourceExtensions, strings.ToLower(filepath.Ext(path)))
}

// source is the index of the input to reduce, or -1.
func (c command) source() int {
	if c.driver == nvrtc || c.flags.has("x") {
		return 0
	}
	return slices.IndexFunc(c.inputs, isSource)
}

// words are the arguments but for the inputs and the output.
func (c command) words() []string {
	words := slices.Concat(c.phase, c.flags.words())
	if c.driver == nvrtc {
		return slices.Insert(words, 0, "rtc")
	}
	return words
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
