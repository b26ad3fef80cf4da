package plan

import (
	"path/filepath"
	"slices"
	"strings"
)

// oldestRelease is the first whose plans have been tested in stages.
const oldestRelease = 12

// Rewrite checks that every step is understood, and frees steps from waiting for each other:
// the module id gets a step of its own, and the host text is compiled before the fatbin exists.
func (p *Plan) Rewrite() error {
	if p.Release[0] != 0 && p.Release[0] < oldestRelease {
		return Unsupportedf("old-toolkit", "nvcc %s", p.Release)
	}
	var steps []*Step
	for _, step := range p.Steps {
		if err := p.check(step); err != nil {
			return err
		}
		if step.Written(".module_id").File != nil && slices.Contains(step.Args, "--gen_module_id_file") {
			steps = append(steps, separateModuleID(step))
		}
		steps = append(steps, step)
		if step.Kind == Host {
			if goesThroughAssembly(step) {
				steps = append(steps, separateAssembly(step))
			}
		}
	}
	p.Steps = steps
	return nil
}

// separateModuleID takes the writing of the id from a front end. Both front ends read one that exists.
func separateModuleID(frontEnd *Step) *Step {
	id := frontEnd.Written(".module_id")
	step := &Step{Kind: ModuleID, Source: frontEnd.Source, Reads: slices.Clone(frontEnd.Reads), Writes: []Port{id}}
	id.File.By = step
	frontEnd.Args = Without(frontEnd.Args, "--gen_module_id_file")
	frontEnd.Writes = slices.DeleteFunc(frontEnd.Writes, func(port Port) bool { return port == id })
	frontEnd.Reads = append(frontEnd.Reads, id)
	return step
}

// goesThroughAssembly reports whether a host compile gives the same object in two steps. clang's
// line table does not. Nor does a fatbin in a C array, if the compiler makes any use of its size.
func goesThroughAssembly(host *Step) bool {
	traits, _ := TraitsOf(host)
	isClang := slices.Contains(host.Read(".cudafe1.cpp").File.By.Args, "--clang")
	isArray := slices.ContainsFunc(host.Read(".fatbin.c").File.By.Args, func(arg string) bool { return strings.HasSuffix(arg, "-no-asm") })
	sanitizes := slices.ContainsFunc(host.Args, func(arg string) bool { return strings.HasPrefix(arg, "-fsanitize") })
	if isClang && (traits.Debug || isArray) || isArray && sanitizes {
		return false
	}
	return traits.Opaque == "" && !traits.Whole
}

// separateAssembly stops the host compiler at assembly text, in which the fatbin is one block
// of data. Debug information then describes that data as one element.
func separateAssembly(host *Step) *Step {
	fatbin, object := host.Read(".fatbin.c"), host.Writes[0]
	text := Port{neutralStem + ".s", &File{Name: neutralStem + ".s", By: host}}
	flags := host.HostFlags()
	_, assembling := Extract(flags, "-x", "-D", "-U", "-I", "-isystem", "-include")
	step := &Step{
		Kind: Assemble, Source: host.Source, Program: host.Program, Reads: []Port{text, fatbin}, Writes: []Port{object},
		Args: append(assembling, "-c", "-x", "assembler", Here+text.Name, "-o", Here+object.Name),
	}
	object.File.By = step
	host.Args = append(flags, "-S", Here+host.Read(".cudafe1.cpp").Name, "-o", Here+text.Name)
	host.Reads = slices.DeleteFunc(host.Reads, func(port Port) bool { return port == fatbin })
	host.Writes = []Port{text}
	return step
}

// shapes lists the files that each kind of step must read.
var shapes = map[Kind][]string{
	Cudafe: {".ii"},
	Cicc:   {".ii"},
	Ptxas:  {""},
	Host:   {".cudafe1.cpp", ".stub.c", ".fatbin.c"},
}

func (p *Plan) check(step *Step) error {
	for _, suffix := range shapes[step.Kind] {
		if step.Read(suffix).File == nil {
			return Unsupportedf("unknown-plan", "%s reads a file that no step writes", step.Kind)
		}
	}
	switch step.Kind {
	case Preprocess, Host:
		if step.Source < 0 || len(step.Writes) != 1 || step.Args[len(step.Args)-2] != "-o" {
			return Unsupportedf("unknown-plan", "%s has no source, or no single output", step.Kind)
		}
		// nvcc gives each step one of these, so a second is the user's.
		if len(step.Args)-len(Without(step.Args, "-E", "-S", "-c")) > 1 {
			return Unsupportedf("host-flag", "-E, -S or -c")
		}
		_, err := TraitsOf(step)
		return err
	case Cudafe, Cicc:
		if step.Read(".module_id").File == nil && (step.Written(".module_id").File == nil || !slices.Contains(step.Args, "--gen_module_id_file")) {
			return Unsupportedf("unknown-plan", "%s has no module id", step.Kind)
		}
		return p.checkSelfContained(step)
	case Ptxas, Fatbinary:
		return p.checkSelfContained(step)
	}
	return nil
}

// LibdeviceOption names the one file that a device tool may read from outside its directory.
const LibdeviceOption = "-nvvmir-library"

// checkSelfContained refuses a device tool whose arguments, such as those of -Xptxas, name other files.
func (p *Plan) checkSelfContained(step *Step) error {
	for i, arg := range step.Args {
		named := i > 0 && slices.Contains([]string{"--orig_src_file_name", "--orig_src_path_name", LibdeviceOption}, step.Args[i-1])
		if named || strings.Contains(arg, Here) || strings.HasPrefix(arg, "--ident=") {
			continue
		}
		value := arg[strings.LastIndexByte(arg, '=')+1:]
		if isPath(value) && (filepath.Ext(value) != "" || strings.Contains(value, "/")) || strings.Contains(arg, "options-file") || strings.HasPrefix(arg, "-optf") {
			return Unsupportedf("stage-names-file", "%s is given %s", step.Kind, arg)
		}
	}
	return nil
}
