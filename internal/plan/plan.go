// Package plan turns nvcc's dry run into a graph of steps. A plan is a plain value:
// making one runs nothing but the dry run, and nothing here knows of a cache.
package plan

import (
	"fmt"
	"strings"
)

// Kind is what a step does. The values are the names that users see.
type Kind string

// The kinds that nvcc plans.
const (
	Preprocess   Kind = "preprocess"
	Dependencies Kind = "dependencies"
	Cudafe       Kind = "cudafe"
	Cicc         Kind = "cicc"
	Ptxas        Kind = "ptxas"
	Fatbinary    Kind = "fatbinary"
	Host         Kind = "host"
	// Other compiles a C or C++ source, or the stub of a device link.
	Other   Kind = "host-source"
	Nvlink  Kind = "nvlink"
	Link    Kind = "link"
	Archive Kind = "archive"
)

// The kinds that Rewrite adds.
const (
	ModuleID Kind = "module-id"
	Assemble Kind = "assemble"
)

// Plan is the work of one call.
type Plan struct {
	// Steps are in nvcc's order, so each comes after those that it reads from.
	Steps []*Step
	// Sources are the command's inputs, as it spelled them.
	Sources []string
	// Env is what nvcc adds to its children's environment, as NAME=VALUE.
	Env []string
	// Variables are those that the shell expanded in the steps' arguments.
	Variables []string
	// ResponseFiles are the host compiler's @files, whose words are in the steps' arguments.
	ResponseFiles []string
	// Stdout and Stderr are what nvcc itself said, such as a warning about an option.
	Stdout, Stderr string
	// Release is nvcc's version, such as {13, 2}; zero if no step states it.
	Release Release
}

// Release is a major and a minor version.
type Release [2]int

func (r Release) String() string { return fmt.Sprintf("%d.%d", r[0], r[1]) }

// Getenv returns a variable of Env.
func (p *Plan) Getenv(name string) string {
	value := ""
	for _, assignment := range p.Env {
		if rest, ok := strings.CutPrefix(assignment, name+"="); ok {
			value = rest
		}
	}
	return value
}

// Step is one command. It runs in a directory of its own, where each file that it
// reads or writes has a short name that says nothing of the source or the call.
type Step struct {
	Kind Kind
	// Arch is the architecture, as in compute_90 or sm_90; empty for the host.
	Arch string
	// Source indexes Plan.Sources, or is -1 for a step of linking.
	Source int
	// Program is as nvcc named it: a path, or a name to find in Env's PATH. It is empty for nvcc's own acts.
	Program string
	// Args holds Here before the name of each of the step's files.
	Args          []string
	Reads, Writes []Port
}

// Here stands for a step's directory, with its final slash.
const Here = "\x00/"

// Port is a file, under the name that one step knows it by.
type Port struct {
	Name string
	File *File
}

// File is something that one step writes.
type File struct {
	// Name is nvcc's name for it, without the process id.
	Name string
	By   *Step
	// Destination is where the user gets it, or empty for a file that is thrown away.
	Destination string
	// Kept says that it has a destination only because of --keep.
	Kept bool
}

// Label names a step within its source, as in "cicc for compute_90".
func (s *Step) Label() string {
	if s.Arch == "" {
		return string(s.Kind)
	}
	return string(s.Kind) + " for " + s.Arch
}

// ArgsIn returns the arguments for a run whose files are under prefix: a directory with its slash, or empty.
func (s *Step) ArgsIn(prefix string) []string { return Place(s.Args, prefix) }

// Place replaces Here in args.
func Place(args []string, prefix string) []string {
	placed := make([]string, len(args))
	for i, arg := range args {
		placed[i] = strings.ReplaceAll(arg, Here, prefix)
	}
	return placed
}

// Read returns the first file read whose name has that suffix, or a zero Port.
func (s *Step) Read(suffix string) Port { return withSuffix(s.Reads, suffix) }

// Written returns the first file written whose name has that suffix, or a zero Port.
func (s *Step) Written(suffix string) Port { return withSuffix(s.Writes, suffix) }

func withSuffix(ports []Port, suffix string) Port {
	for _, port := range ports {
		if strings.HasSuffix(port.Name, suffix) {
			return port
		}
	}
	return Port{}
}

// Readers returns the steps that read a file.
func (p *Plan) Readers(file *File) []*Step {
	var readers []*Step
	for _, step := range p.Steps {
		for _, port := range step.Reads {
			if port.File == file {
				readers = append(readers, step)
				break
			}
		}
	}
	return readers
}

// Unsupported is the error for a command that must go to plain nvcc.
type Unsupported struct {
	// Reason is a short name that stats counts under, and Detail is what was met.
	Reason, Detail string
}

func (u *Unsupported) Error() string { return u.Reason + ": " + u.Detail }

// Unsupportedf makes an Unsupported.
func Unsupportedf(reason, format string, args ...any) error {
	return &Unsupported{reason, fmt.Sprintf(format, args...)}
}
