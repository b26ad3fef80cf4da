package options

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// target is what one -arch, -code or -gencode asks for.
type target struct {
	step  int
	arch  string
	codes []string
}

func (t *translator) addArch(arch string) error {
	switch {
	case arch == "all" || arch == "all-major":
		return errors.New("NVRTC compiles for one architecture at a time; use -arch=sm_90 or the like, once for each")
	case arch == "native" && t.release.Native != nil:
		var err error
		if arch, err = t.release.Native(); err != nil {
			return fmt.Errorf("%w; name the architecture, as in -arch=sm_90", err)
		}
	}
	t.targets = append(t.targets, target{step: len(t.Steps), arch: arch})
	return nil
}

// addGencode reads arch=compute_90,code=[sm_90,compute_90].
func (t *translator) addGencode(specification string) error {
	wanted, key := target{step: len(t.Steps)}, ""
	for _, word := range list(specification) {
		if name, value, ok := strings.Cut(word, "="); ok {
			key, word = name, strings.Trim(value, listQuotes)
		}
		switch key {
		case "arch":
			wanted.arch = word
		case "code":
			wanted.codes = append(wanted.codes, word)
		}
	}
	if wanted.arch == "" || wanted.codes == nil {
		return errors.New("want arch=compute_90,code=sm_90 or the like; or use -arch=sm_90")
	}
	t.targets = append(t.targets, wanted)
	return nil
}

// settleTarget turns all the requests for architectures into NVRTC's one.
func (t *translator) settleTarget() error {
	var names []string
	onlyArch := true
	for _, target := range t.targets {
		if target.arch != "" {
			names = append(names, target.arch)
		}
		names = append(names, target.codes...)
		onlyArch = onlyArch && target.codes == nil && !strings.HasPrefix(target.arch, "lto_")
	}
	if onlyArch {
		// What a repeated -arch means is for NVRTC to say.
		for _, target := range t.targets {
			t.setArch(target.step, target.arch)
		}
	} else if err := t.merge(names); err != nil {
		return err
	}
	switch {
	case t.Output() != Cubin || strings.HasPrefix(t.Arch, "sm_"):
	case t.Arch == "":
		t.setArch(-1, t.RealArch())
	case strings.HasPrefix(t.Arch, "compute_"):
		return fmt.Errorf("%s gives only PTX; for a cubin use -arch=%s", t.Arch, t.RealArch())
	}
	return nil
}

func (t *translator) merge(names []string) error {
	kind, step := "compute", t.targets[0].step
	_, number, _ := strings.Cut(names[0], "_")
	for _, name := range names {
		prefix, suffix, _ := strings.Cut(name, "_")
		if !slices.Contains([]string{"compute", "sm", "lto"}, prefix) {
			return fmt.Errorf("%q is not an architecture; use -arch=sm_90 or the like", name)
		}
		if suffix != number {
			return fmt.Errorf("NVRTC compiles for one architecture at a time, and the options name both %s and %s; use -arch=%s, and compile once for each", names[0], name, name)
		}
		if prefix == "sm" {
			kind = prefix
		}
		if prefix == "lto" {
			t.step = t.Steps[step]
			if err := t.addOnce("dlink-time-opt"); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			t.Steps[step] = t.step
		}
	}
	t.setArch(step, kind+"_"+number)
	return nil
}

// setArch asks a release without ptxas for the PTX, which the toolkit's ptxas can finish.
func (t *translator) setArch(step int, arch string) {
	t.Arch = arch
	if !t.release.MakesCubins() {
		arch = strings.Replace(arch, "sm_", "compute_", 1)
	}
	option := spell("gpu-architecture", arch)
	t.items = append(t.items, option)
	if step >= 0 {
		t.Steps[step].To = append(t.Steps[step].To, option.args...)
	}
}
