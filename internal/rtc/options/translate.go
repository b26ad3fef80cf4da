package options

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Translate says how an option list goes to a release of NVRTC. What NVRTC
// accepts keeps its meaning, and what neither compiler knows is left for NVRTC
// to judge. The error names an option that matters and has no equivalent.
func Translate(args []string, release Release) (*Translation, error) {
	t := &translator{Translation: &Translation{release: release}}
	all, err := scan(args)
	if err != nil {
		return nil, err
	}
	for _, option := range all {
		t.step = Step{From: option.from}
		if err := t.translate(option); err != nil {
			return nil, fmt.Errorf("%s: %w", strings.Join(option.from, " "), err)
		}
		t.step.translated = !slices.Equal(t.step.From, t.step.To) && (option.native == nil || option.native.long != "gpu-architecture" || !option.accepted)
		t.Steps = append(t.Steps, t.step)
	}
	t.items = append(t.items, t.systemDirs...)
	if err := t.settleTarget(); err != nil {
		return nil, err
	}
	return t.Translation, nil
}

type translator struct {
	*Translation
	step       Step
	systemDirs []item
	targets    []target
}

func (t *translator) emit(items ...item) {
	t.items = append(t.items, items...)
	t.step.To = append(t.step.To, flatten(items)...)
}

func (t *translator) translate(o *given) error {
	switch {
	case o.native != nil:
		return t.fromNVRTC(o)
	case o.nvcc != "":
		return t.fromNvcc(o.nvcc, o.value)
	default:
		t.emit(item{args: o.from})
		return nil
	}
}

func (t *translator) fromNVRTC(o *given) error {
	switch long := o.native.long; {
	case long == "gpu-architecture":
		return t.addArch(o.value)
	case long == "ptxas-options":
		t.addPtxas(toolOptions(o.value)...)
	case long == "cudafe-options":
		t.addFrontEnd(toolOptions(o.value)...)
	case long == "warning-as-error":
		t.addWarningsAsErrors(o.value)
	case !t.release.has(long):
		return t.lacking(o.native, o.value)
	case o.accepted:
		t.emit(item{o.native, o.value, o.from})
	default:
		t.emit(spell(long, o.value))
	}
	return nil
}

// lacking deals with an option that is newer than the release.
func (t *translator) lacking(option *native, value string) error {
	switch {
	case option.long == "diag-suppress" || option.long == "diag-error":
		t.addFrontEnd("--" + strings.ReplaceAll(option.long, "-", "_") + "=" + value)
	case option.long == "diag-warn":
		t.addFrontEnd("--diag_warning=" + value)
	case option.long == "display-error-number":
		t.addFrontEnd("--display_error_number")
	case option.has(harmless), option.long == "split-compile" && value == "1", option.long == "Ofast-compile" && value == "0",
		option.long == "device-stack-protector" && value == "false":
		t.step.Note = fmt.Sprintf("%s does not have it, and it does not change the code", t.release)
	default:
		return fmt.Errorf("%s does not have this option, and it can change the code; leave it out, or name a newer libnvrtc in KERNKILN_NVRTC", t.release)
	}
	return nil
}

func (t *translator) addOnce(long string) error {
	if t.uses(long) {
		return nil
	}
	return t.fromNVRTC(&given{native: nativeNamed(long)})
}

// addPtxas only remembers the options on a release without ptxas, for the toolkit's.
func (t *translator) addPtxas(values ...string) {
	t.Ptxas = append(t.Ptxas, values...)
	for _, value := range values {
		if t.release.MakesCubins() {
			t.emit(spell("ptxas-options", value))
		}
	}
}

func (t *translator) addFrontEnd(values ...string) {
	for _, value := range values {
		t.emit(spell("cudafe-options", value))
	}
}

func (t *translator) addWarningsAsErrors(list string) {
	var known, others []string
	for kind := range strings.SplitSeq(list, ",") {
		if _, ok := frontEndWarnings[kind]; ok {
			known = append(known, kind)
		} else {
			others = append(others, kind)
		}
	}
	if others != nil {
		t.step.Note = "NVRTC has no warning of the kind " + strings.Join(others, " or ")
	}
	if known != nil && t.release.has("warning-as-error") {
		t.emit(spell("warning-as-error", strings.Join(known, ",")))
		return
	}
	for _, kind := range known {
		t.addFrontEnd(frontEndWarnings[kind])
	}
}

func (t *translator) fromNvcc(long, value string) error {
	switch long {
	case "resource-usage":
		if !t.Verbose() {
			t.addPtxas("-v")
		}
	case "generate-code":
		return t.addGencode(value)
	case "gpu-code":
		t.targets = append(t.targets, target{step: len(t.Steps), codes: list(value)})
	case "ptx":
		t.Asked = PTX
	case "cubin":
		t.Asked = Cubin
	case "ltoir", "lto":
		return t.addOnce("dlink-time-opt")
	case "system-include":
		for _, dir := range list(value) {
			t.systemDirs = append(t.systemDirs, spell("include-path", dir))
			t.step.To = append(t.step.To, spell("include-path", dir).args...)
		}
	case "Werror":
		t.addWarningsAsErrors(value)
	case "Wno-deprecated-declarations":
		t.addFrontEnd("--diag_suppress=deprecated_entity,deprecated_entity_with_custom_message")
	case "ftemplate-depth":
		t.addFrontEnd("--pending_instantiations=" + value)
	case "no-host-device-initializer-list":
		t.emit(spell("builtin-initializer-list", "false"))
	case "no-host-device-move-forward":
		t.emit(spell("builtin-move-forward", "false"))
	case "default-stream":
		if value == "per-thread" {
			t.emit(spell("define-macro", "CUDA_API_PER_THREAD_DEFAULT_STREAM=1"))
		} else {
			t.step.Note = "it is the default"
		}
	case "x":
		return t.dropIf(value == "cu", "NVRTC compiles only CUDA C++")
	case "machine":
		return t.dropIf(value == "64", "NVRTC makes only 64-bit code")
	case "compiler-options":
		return t.dropHostOptions(toolOptions(value))
	default:
		return t.dropOrRefuse(long)
	}
	return nil
}

func (t *translator) dropIf(harmless bool, reason string) error {
	if !harmless {
		return errors.New(reason + "; leave it out")
	}
	t.step.Note = reason
	return nil
}

// dropHostOptions refuses what reaches device code under nvcc, whose preprocessor is the host compiler.
func (t *translator) dropHostOptions(values []string) error {
	for _, value := range values {
		for _, prefix := range []string{"-D", "-U", "-I", "-i", "-Wp", "-std", "/D", "/U", "/I", "/FI"} {
			if strings.HasPrefix(value, prefix) {
				return fmt.Errorf("under nvcc %s also reaches device code, and NVRTC has no host compiler; use -D, -U, -I, -include or -std directly", value)
			}
		}
		if slices.Contains([]string{"-funsigned-char", "-fshort-enums", "-fshort-wchar"}, value) || strings.HasPrefix(value, "-fpack-struct") {
			return fmt.Errorf("under nvcc %s also changes types in device code, and NVRTC has no equivalent; spell the types out in the source", value)
		}
	}
	t.step.Note = hostOnly
	return nil
}

func (t *translator) dropOrRefuse(long string) error {
	for reason, names := range dropped {
		if slices.Contains(names, long) {
			t.step.Note = reason
			return nil
		}
	}
	advice, ok := instead[long]
	if !ok {
		advice = "leave it out, or use nvcc"
	}
	return errors.New("NVRTC has no equivalent; " + advice)
}
