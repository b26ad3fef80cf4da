package explain

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// Graph is what a toolkit's dry run says of a command.
type Graph struct {
	Compiler string  `json:"compiler"`
	Stages   []Stage `json:"stages,omitempty"`
	// Refusal is nvcc's message, if it will not run the command.
	Refusal string `json:"refusal,omitempty"`
	// Fallback is the reason, as stats names it, for which kernkiln runs plain nvcc instead of stages.
	Fallback string   `json:"fallback,omitempty"`
	Detail   string   `json:"detail,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	release plan.Release
	images  Targets
	kept    []Output
}

// Stage is one step of the graph.
type Stage struct {
	Kind   string `json:"kind"`
	Arch   string `json:"arch,omitempty"`
	Source string `json:"source,omitempty"`
	// After indexes the stages that it waits for.
	After []int `json:"after,omitempty"`
	// Writes names its files; those that the user gets have their whole path.
	Writes []string `json:"writes,omitempty"`
}

// Toolkit runs dry runs.
type Toolkit struct {
	// Compiler, if set, is used in place of a local command's own, and of the nvcc on PATH.
	Compiler string
	CacheDir string
}

// ErrNoToolkit says that there is no nvcc to ask.
var ErrNoToolkit = errors.New("no nvcc was found")

// dryRunLimit is thousands of times what a dry run takes.
const dryRunLimit = time.Minute

// Plan asks nvcc for a command's stages.
func (t Toolkit) Plan(ctx context.Context, in Invocation) (*Graph, error) {
	name, command := "nvcc", in.parse()
	if in.Local {
		name = in.Program
	} else {
		command = shapeOf(command)
	}
	if t.Compiler != "" {
		name = t.Compiler
	}
	compiler, err := call.Locate(name)
	if err != nil && t.Compiler != "" {
		return nil, err
	} else if err != nil {
		return nil, ErrNoToolkit
	}
	work, err := workdir.New(t.CacheDir)
	if err != nil {
		return nil, err
	}
	defer work.Remove()

	graph := &Graph{Compiler: compiler}
	p, err := plan.Make(ctx, compiler, command, work, proc.Watch{Stage: "the dry run", Timeout: dryRunLimit, Say: func(string) {}})
	if err == nil {
		err = p.Rewrite()
	}
	if unsupported, ok := errors.AsType[*plan.Unsupported](err); !ok && err != nil {
		return nil, errors.New("nvcc's dry run was stopped before it finished")
	} else if ok && unsupported.Reason == "rejected-by-nvcc" {
		graph.Refusal = unsupported.Detail
	} else if ok {
		graph.Fallback, graph.Detail = unsupported.Reason, unsupported.Detail
	}
	if p != nil {
		graph.read(p)
	}
	return graph, nil
}

var (
	// shapeOptions decide the stages. plan.Make keeps the paths among them out of the dry run.
	shapeOptions = slices.Concat(phaseOptions, archOptions, []string{
		"device-c", "relocatable-device-code", "extensible-whole-program", "dlink-time-opt", "lto", "no-device-link", "x", "debug", "device-debug", "dopt",
		"shared", "generate-dependencies-with-compile", "generate-nonsystem-dependencies-with-compile",
	})
	shapeValue = regexp.MustCompile(`^[\w=,+"\[\]-]*$`)
)

// shapeOf keeps what decides the stages of a command from a log. A dry run starts the host compiler
// through a shell, so with -ccbin or -Xcompiler the log's author could run anything.
func shapeOf(command *cmdline.Command) *cmdline.Command {
	shape := &cmdline.Command{}
	for _, arg := range command.Args {
		arg.Within = ""
		switch {
		case arg.IsInput() && extension(arg.Value) != "":
			if ending := extension(arg.Value); ending == ".obj" || ending == ".lib" {
				arg.Value = withEnding(arg.Value, ".o")
			}
			arg.Value = slashed(arg.Value)
		case arg.Is("output-file", "dependency-output"):
		case !arg.Is(shapeOptions...) || !shapeValue.MatchString(arg.Value):
			continue
		}
		shape.Args = append(shape.Args, arg)
	}
	return shape
}

var (
	fatbinImage = regexp.MustCompile(`^--image3=kind=(\w+),sm=(\w+),`)
	// serialNumber starts the name of each of nvcc's temporary files.
	serialNumber = regexp.MustCompile(`^\d+_`)
)

func (g *Graph) read(p *plan.Plan) {
	g.release = p.Release
	for line := range strings.Lines(p.Stderr) {
		g.Warnings = append(g.Warnings, strings.TrimSpace(line))
	}
	indexes := map[*plan.Step]int{}
	for i, step := range p.Steps {
		indexes[step] = i
		stage := Stage{Kind: string(step.Kind), Arch: step.Arch}
		if step.Source >= 0 {
			stage.Source = p.Sources[step.Source]
		}
		for _, port := range step.Reads {
			stage.After = append(stage.After, indexes[port.File.By])
		}
		stage.After = slices.Compact(slices.Sorted(slices.Values(stage.After)))
		for _, port := range step.Writes {
			file := port.File
			if ending := extension(file.Name); file.Kept && (ending == ".ptx" || ending == ".cubin") {
				g.kept = append(g.kept, Output{file.Destination, products[ending[1:]] + " for " + step.Arch, true})
			}
			if file.Destination != "" {
				stage.Writes = append(stage.Writes, file.Destination)
			} else {
				stage.Writes = append(stage.Writes, serialNumber.ReplaceAllString(file.Name, ""))
			}
		}
		g.Stages = append(g.Stages, stage)
		g.readImages(step)
	}
}

func (g *Graph) readImages(step *plan.Step) {
	images := &g.images
	if arch, err := fatbin.ParseArch(step.Arch); err == nil && step.Kind == plan.Cicc {
		images.virtual = append(images.virtual, arch)
	}
	kinds := map[string]*[]fatbin.Arch{"elf": &images.Machine, "ptx": &images.PTX, "nvvm": &images.LTO}
	for _, arg := range step.Args {
		if match := fatbinImage.FindStringSubmatch(arg); match != nil && kinds[match[1]] != nil {
			if arch, err := fatbin.ParseArch(match[2]); err == nil {
				*kinds[match[1]] = append(*kinds[match[1]], arch)
			}
		}
	}
}
