package plan

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

var (
	assignment = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=`)
	processID  = regexp.MustCompile(`^tmpxft_[0-9a-f]+_[0-9a-f]+-`)
	// particulars is the part of a file's name that tells one source or architecture from another.
	particulars = regexp.MustCompile(`^[^.]*(\.(compute|sm|lto)_[0-9]+[a-z]?)*`)
)

// neutralStem starts the name of every file in a step's directory.
const neutralStem = "kernkiln"

type parser struct {
	plan    *Plan
	command *cmdline.Command
	names   *aliases
	temp    *regexp.Regexp
	files   map[string]*File
	// included has the names of the files that each source's host text includes.
	included map[int][]string
}

func parse(output string, command *cmdline.Command, names *aliases, tempDir string) (*Plan, error) {
	p := &parser{
		plan: &Plan{Sources: command.Inputs()}, command: command, names: names,
		temp:  regexp.MustCompile(regexp.QuoteMeta(tempDir) + `+[A-Za-z0-9_.+-]+`),
		files: map[string]*File{}, included: map[int][]string{},
	}
	for line := range strings.Lines(output) {
		text, isCommand := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "#$ ")
		var err error
		switch {
		case !isCommand && !strings.HasPrefix(line, "nvcc "):
			err = Unsupportedf("unknown-plan", "the dry run printed %q", strings.TrimSpace(names.restore(line)))
		case !isCommand:
			p.plan.Stderr += names.restore(line)
		case assignment.MatchString(text):
			p.plan.Env = append(p.plan.Env, text)
		case strings.HasPrefix(text, "rm "):
		case strings.HasPrefix(text, "-- Filter Dependencies -- > "):
			err = p.addDependencies(strings.TrimPrefix(text, "-- Filter Dependencies -- > "))
		default:
			err = p.addCommand(text)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(p.plan.Steps) == 0 {
		return nil, Unsupportedf("query", "nvcc has nothing to run")
	}
	return p.plan, nil
}

func (p *parser) addCommand(line string) error {
	words, err := p.plan.words(line)
	if err != nil {
		return err
	}
	step := &Step{Program: strings.Replace(words[0], archiverMark, ArchiverOf, 1), Args: words[1:], Source: -1}
	if step.Kind = p.kindOf(step); step.Kind == "" {
		return Unsupportedf("unknown-plan", "nvcc runs %s", words[0])
	}
	if p.temp.MatchString(After(step.Args, "-optf")) {
		return Unsupportedf("long-command", "nvcc passes the arguments of %s in a file that its dry run does not show", step.Kind)
	}
	step.Arch = archOf(step)
	p.noteRelease(step)
	if step.Kind == Preprocess || step.Kind == Other {
		step.Source = slices.IndexFunc(p.names.inputs, func(alias string) bool { return slices.Contains(step.Args, alias) })
	}
	if err := p.connect(step); err != nil {
		return err
	}
	for i, arg := range step.Args {
		step.Args[i] = p.names.restore(arg)
	}
	if step.Kind == Preprocess || step.Kind == Host {
		if step.Args, err = p.plan.expandResponseFiles(step.Args); err != nil {
			return err
		}
	}
	p.plan.Steps = append(p.plan.Steps, step)
	return nil
}

func (p *parser) kindOf(step *Step) Kind {
	switch name := filepath.Base(step.Program); {
	case name == "cudafe++":
		return Cudafe
	case name == "cicc" || name == "ptxas" || name == "fatbinary" || name == "nvlink":
		return Kind(name)
	case p.command.Phase() == "lib" && len(step.Args) > 1 && slices.Contains(step.Args, "cr"):
		return Archive
	case After(step.Args, "-o") == "":
		return ""
	case slices.Contains(step.Args, "-E"):
		return Preprocess
	case !slices.Contains(step.Args, "-c") && p.command.Phase() == "link":
		return Link
	case !slices.Contains(step.Args, "-c"):
		return ""
	case slices.ContainsFunc(step.Args, func(arg string) bool { return strings.HasSuffix(arg, ".cudafe1.cpp") && p.temp.MatchString(arg) }):
		return Host
	}
	return Other
}

func archOf(step *Step) string {
	if step.Kind == Cicc {
		return After(step.Args, "-arch")
	}
	for _, arg := range step.Args {
		if number, ok := strings.CutPrefix(arg, "-D__CUDA_ARCH__="); ok && step.Kind == Preprocess {
			return "compute_" + strings.TrimSuffix(number, "0")
		}
		if name, ok := strings.CutPrefix(strings.TrimLeft(arg, "-"), "arch="); ok && (step.Kind == Ptxas || step.Kind == Nvlink) {
			return name
		}
	}
	return ""
}

func (p *parser) noteRelease(step *Step) {
	for _, arg := range step.Args {
		for i, macro := range []string{"-D__CUDACC_VER_MAJOR__=", "-D__CUDACC_VER_MINOR__="} {
			if number, ok := strings.CutPrefix(arg, macro); ok {
				p.plan.Release[i], _ = strconv.Atoi(number)
			}
		}
	}
}

// connect finds the step's files. A temporary file is written by the first step
// that names it, and read by the others.
func (p *parser) connect(step *Step) error {
	var included []string
	for i, arg := range step.Args {
		previous := ""
		if i > 0 {
			previous = step.Args[i-1]
		}
		created, creates := strings.CutPrefix(arg, "--create=")
		switch {
		case p.temp.MatchString(arg):
			if previous == "-o" && p.files[nameOf(arg)] != nil {
				return Unsupportedf("unknown-plan", "two steps write %s", p.names.restore(nameOf(arg)))
			}
			step.Args[i] = p.temp.ReplaceAllStringFunc(arg, func(path string) string { return Here + p.use(step, nameOf(path)) })
		case previous == "--stub_file_name" || previous == "--include_file_name":
			included = append(included, nameOf(arg))
			step.Args[i] = p.localName(nameOf(arg))
		case previous == "-o" || previous == "-olto":
			step.Args[i] = Here + p.deliver(step, arg)
		case creates:
			step.Args[i] = "--create=" + Here + p.deliver(step, created)
		case previous == "cr" && step.Kind == Archive:
			step.Args[i] = p.destination(arg) // ar adds to an archive that exists, so it writes in place
		}
	}
	if step.Kind != Link && step.Kind != Nvlink && step.Kind != Archive && len(step.Reads) > 0 {
		step.Source = step.Reads[0].File.By.Source
	}
	p.included[step.Source] = append(p.included[step.Source], included...)
	if step.Kind == Host {
		for _, name := range p.included[step.Source] {
			if p.files[name] == nil {
				return Unsupportedf("unknown-plan", "no step writes %s", p.names.restore(name))
			}
			p.use(step, name)
		}
	}
	return nil
}

func nameOf(path string) string { return processID.ReplaceAllString(filepath.Base(path), "") }

// use gives the step a port for a temporary file, and returns the port's name.
func (p *parser) use(step *Step, name string) string {
	file, ports := p.files[name], &step.Reads
	if file == nil {
		file, ports = &File{Name: p.names.restore(name), By: step}, &step.Writes
		if p.files[name] = file; p.command.Keeps() {
			file.Destination, file.Kept = p.command.KeepDir()+file.Name, true
		}
	}
	for _, port := range slices.Concat(step.Reads, step.Writes) {
		if port.File == file {
			return port.Name
		}
	}
	return step.addPort(ports, p.localName(name), file)
}

// localName is nvcc's own under --keep, because the kept files name each other.
func (p *parser) localName(name string) string {
	if real := p.names.restore(name); isPlainName(real) && (p.command.Keeps() || strings.HasSuffix(name, ".o")) {
		return real
	}
	return particulars.ReplaceAllLiteralString(name, neutralStem)
}

func (s *Step) addPort(ports *[]Port, name string, file *File) string {
	taken := slices.Concat(s.Reads, s.Writes)
	if slices.ContainsFunc(taken, func(port Port) bool { return port.Name == name }) {
		name = fmt.Sprintf("%d.%s", len(taken), name)
	}
	*ports = append(*ports, Port{name, file})
	return name
}

// deliver gives the step a port for one of the user's outputs.
func (p *parser) deliver(step *Step, aliased string) string {
	destination := p.destination(aliased)
	name := "output"
	if step.Kind == Link && isPlainName(filepath.Base(destination)) {
		name = filepath.Base(destination) // linkers put it in messages and version records
	}
	return step.addPort(&step.Writes, name, &File{Name: filepath.Base(destination), By: step, Destination: destination})
}

func (p *parser) destination(aliased string) string {
	if strings.HasPrefix(aliased, aliasDirPrefix) {
		return p.names.restore(aliased)
	}
	return p.command.InOutputDirectory(p.names.restore(aliased))
}

// addDependencies adds nvcc's own act of listing the headers that the last source's passes read.
func (p *parser) addDependencies(aliased string) error {
	steps := p.plan.Steps
	if len(steps) == 0 || steps[len(steps)-1].Kind != Preprocess {
		return Unsupportedf("unknown-plan", "dependencies are listed before any preprocessing")
	}
	step := &Step{Kind: Dependencies, Source: steps[len(steps)-1].Source}
	for _, pass := range steps {
		if pass.Kind == Preprocess && pass.Source == step.Source {
			step.addPort(&step.Reads, pass.Writes[0].Name, pass.Writes[0].File)
		}
	}
	p.deliver(step, aliased)
	p.plan.Steps = append(steps, step)
	return nil
}
