package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// Targets is the device code in the output.
type Targets struct {
	// Machine is SASS, PTX is for the driver to compile, and LTO is for the device link.
	Machine []fatbin.Arch `json:"machine,omitempty"`
	PTX     []fatbin.Arch `json:"ptx,omitempty"`
	LTO     []fatbin.Arch `json:"lto,omitempty"`
	// Open describes a choice that the toolkit or the machine makes, such as -arch=native.
	Open string `json:"open,omitempty"`
	// Default says that the command names no architecture.
	Default bool `json:"default,omitempty"`

	// virtual has each architecture that the source is compiled for, and faults what nvcc would refuse.
	virtual []fatbin.Arch
	faults  []string
}

var archOptions = []string{"gpu-architecture", "gpu-code", "generate-code"}

var openArchs = map[string]string{
	"native":    "machine code for the GPUs of the machine that compiles",
	"all":       "machine code for every GPU that the toolkit supports, and PTX for the newest major one",
	"all-major": "machine code for each major architecture that the toolkit supports, and PTX for the newest",
}

func (e *Explanation) hasDeviceCode() bool {
	return e.query == "" && !e.stopsAt(textPhases...) && (e.hasInput(cuda, ptx) || e.phase == "device-link")
}

func (e *Explanation) findTargets() {
	t, command := &e.Targets, e.command
	arch, codes := command.Value("gpu-architecture"), e.items("gpu-code")
	if t.Default = !command.Has(archOptions...); t.Default {
		arch = defaultArch(e.release[0])
	}
	switch {
	case len(codes) > 0 && arch == "":
		t.faults = append(t.faults, "-code needs -arch")
	case len(codes) > 0:
		t.add(arch, codes)
	case openArchs[arch] != "":
		t.Open = openArchs[arch]
	case arch != "":
		e.addShorthand(arch)
	case t.Default:
		t.Open = "machine code and PTX for sm_75 from CUDA 13, and for sm_52 in CUDA 11 and 12"
	}
	for _, arg := range command.Args {
		if arg.Is("generate-code") {
			t.addSpecification(arg.Value)
		}
	}
	if graph := e.Graph; t.Open != "" && graph != nil && e.invocation.Local && len(graph.images.Machine)+len(graph.images.PTX) > 0 {
		t.Machine, t.PTX, t.LTO, t.virtual, t.Open = graph.images.Machine, graph.images.PTX, graph.images.LTO, graph.images.virtual, ""
	}
	for _, archs := range []*[]fatbin.Arch{&t.Machine, &t.PTX, &t.LTO, &t.virtual} {
		*archs = slices.Compact(slices.SortedFunc(slices.Values(*archs), fatbin.Arch.Compare))
	}
	t.faults = append(t.faults, e.countFaults()...)
	switch {
	case !e.hasDeviceCode():
		*t = Targets{faults: t.faults}
	case e.stopsAt("ptx", "optix-ir"):
		t.Machine, t.PTX, t.LTO = nil, t.virtual, nil
	case e.stopsAt("cubin", "device-link"):
		t.PTX, t.LTO = nil, nil
	case e.stopsAt("ltoir"):
		t.Machine, t.PTX = nil, nil
	}
}

// countFaults checks the phases whose output holds only one image.
func (e *Explanation) countFaults() []string {
	t := &e.Targets
	many := strings.HasPrefix(e.command.Value("gpu-architecture"), "all")
	switch images := len(t.Machine) + len(t.PTX) + len(t.LTO); {
	case e.stopsAt("ptx") && (many || len(t.virtual) > 1):
		return []string{e.flag("ptx") + " takes only one architecture"}
	case e.stopsAt("cubin") && (many || images > 1):
		return []string{e.flag("cubin") + " takes only one sm_ architecture, and no PTX beside it"}
	case e.stopsAt("cubin") && images == 1 && len(t.Machine) == 0:
		return []string{e.flag("cubin") + " needs a real architecture (sm_), not a virtual one"}
	}
	return nil
}

// items returns every value of a list option.
func (e *Explanation) items(long string) (items []string) {
	for _, arg := range e.command.Args {
		if arg.Is(long) {
			items = append(items, cmdline.SplitList(arg.Value)...)
		}
	}
	return items
}

// addShorthand expands a lone -arch.
func (e *Explanation) addShorthand(arch string) {
	form, number, _ := strings.Cut(arch, "_")
	virtual, t := "compute_"+number, &e.Targets
	switch {
	case form == "lto":
		t.add(virtual, []string{arch})
		t.add(strings.TrimRight(virtual, "af"), []string{strings.TrimRight(arch, "af")})
		return
	case e.optimizesAtLink() && !e.linksDevice():
		t.add(virtual, []string{"lto_" + number, virtual})
	case e.stopsAt("cubin"):
		t.add(virtual, []string{arch})
	default:
		t.add(virtual, []string{arch, virtual})
	}
	// For sm_90a and its kin nvcc also embeds PTX that newer GPUs can take.
	if generic := strings.TrimRight(virtual, "af"); generic != virtual && !e.stopsAt("cubin") && !e.stopsAt(frontPhases...) {
		t.add(generic, []string{generic})
		if e.optimizesAtLink() && !e.linksDevice() {
			t.add(generic, []string{"lto_" + strings.TrimRight(number, "af")})
		}
	}
}

// addSpecification reads the value of -gencode.
func (t *Targets) addSpecification(value string) {
	arch, codes := "", []string(nil)
	for _, item := range cmdline.SplitList(value) {
		switch key, text, _ := strings.Cut(item, "="); key {
		case "arch":
			arch = text
		case "code":
			codes = strings.Split(strings.Trim(text, `[]"\`), ",")
		default:
			t.faults = append(t.faults, fmt.Sprintf("-gencode %s has %q where arch= or code= should be; write several codes as code=[A,B]", value, item))
			return
		}
	}
	if arch == "" || codes == nil {
		t.faults = append(t.faults, fmt.Sprintf("-gencode %s needs both arch= and code=", value))
		return
	}
	t.add(arch, codes)
}

func (t *Targets) add(arch string, codes []string) {
	for _, code := range codes {
		formed, codeForm := t.read(code)
		virtual, form := t.read(arch)
		switch {
		case form == "" || codeForm == "":
			return
		case form == "sm":
			t.faults = append(t.faults, fmt.Sprintf("%s is given where a virtual architecture (compute_) must be", arch))
		case formed.Number < virtual.Number, codeForm == "compute" && formed.Number != virtual.Number, virtual.Suffix == "a" && formed.Number != virtual.Number:
			t.faults = append(t.faults, fmt.Sprintf("%s cannot be made from %s", code, arch))
		}
		t.virtual = append(t.virtual, virtual)
		switch codeForm {
		case "sm":
			t.Machine = append(t.Machine, formed)
		case "compute":
			t.PTX = append(t.PTX, formed)
		default:
			t.LTO = append(t.LTO, formed)
		}
	}
}

// read returns an empty form for a name that is no architecture.
func (t *Targets) read(name string) (arch fatbin.Arch, form string) {
	name = strings.Trim(name, `" `)
	form, _, _ = strings.Cut(name, "_")
	arch, err := fatbin.ParseArch(name)
	switch {
	case strings.ContainsAny(name, "$%`"):
		t.Open = "the architectures that " + name + " stands for"
	case err != nil || !slices.Contains([]string{"sm", "compute", "lto"}, form) || name != nameOf(form, arch):
		t.faults = append(t.faults, fmt.Sprintf("%q is not an architecture such as sm_90", name))
	default:
		return arch, form
	}
	return arch, ""
}

func nameOf(form string, arch fatbin.Arch) string {
	return form + strings.TrimPrefix(arch.String(), "sm")
}

func namesOf(form string, archs []fatbin.Arch) (names []string) {
	for _, arch := range archs {
		names = append(names, nameOf(form, arch))
	}
	return names
}

// String lists the targets in nvcc's names.
func (t Targets) String() string {
	names := slices.Concat(namesOf("sm", t.Machine), namesOf("compute", t.PTX), namesOf("lto", t.LTO))
	if t.Open != "" && t.Default {
		return "the default"
	} else if t.Open != "" {
		names = append(names, t.Open)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// runsOn reports whether a GPU can load the code: machine code of its own major version and
// no later minor one, or PTX no newer than itself. A suffix binds either kind more tightly.
func (t Targets) runsOn(gpu int) bool {
	fits := func(arch fatbin.Arch, anyMajor bool) bool {
		if arch.Suffix == "a" {
			return arch.Number == gpu
		}
		return arch.Number <= gpu && (arch.Number/10 == gpu/10 || anyMajor && arch.Suffix == "")
	}
	return slices.ContainsFunc(t.Machine, func(arch fatbin.Arch) bool { return fits(arch, false) }) ||
		slices.ContainsFunc(t.PTX, func(arch fatbin.Arch) bool { return fits(arch, true) })
}
