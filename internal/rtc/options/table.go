package options

import "slices"

// trait is something that the rest of kernkiln must know about an option.
type trait uint

const (
	// harmless options cannot change the code, so a release that lacks one can do without.
	harmless trait = 1 << iota
	// verbatim values are paths or macros: spaces and commas in them are their own.
	verbatim
	// debug options write paths, sizes and dates of the sources into the output.
	debug
	// timing options write files, or a log that no cache could replay.
	timing
	// pch options keep state in the library between compiles.
	pch
	// opaque options reach a tool that may read or write anything.
	opaque
	// noPtxas options end the compile before ptxas.
	noPtxas
)

// native is an option of some release of NVRTC.
type native struct {
	long, short string
	// sample is a valid value to probe with, and empty for an option that takes none.
	sample string
	traits trait
}

func (n *native) has(t trait) bool { return n.traits&t != 0 }

// probe is the spelling that every release with the option accepts.
func (n *native) probe() string {
	switch {
	case n.sample == "":
		return "--" + n.long
	case n.short == "Xptxas" || n.short == "Xcudafe" || n.short == "Xnvvm":
		return "-" + n.short + " " + n.sample
	default:
		return "--" + n.long + "=" + n.sample
	}
}

// natives are the options that nvrtc.h documents, and three more that the library accepts.
var natives = []native{
	{"gpu-architecture", "arch", "compute_75", 0},
	{"device-c", "dc", "", 0},
	{"device-w", "dw", "", 0},
	{"relocatable-device-code", "rdc", "true", 0},
	{"extensible-whole-program", "ewp", "", 0},
	{"device-debug", "G", "", debug},
	{"generate-line-info", "lineinfo", "", debug},
	{"dopt", "dopt", "on", 0},
	{"Ofast-compile", "Ofc", "max", 0},
	{"ptxas-options", "Xptxas", "-v", 0},
	{"maxrregcount", "maxrregcount", "32", 0},
	{"ftz", "ftz", "true", 0},
	{"prec-sqrt", "prec-sqrt", "true", 0},
	{"prec-div", "prec-div", "true", 0},
	{"fmad", "fmad", "true", 0},
	{"use_fast_math", "use_fast_math", "", 0},
	{"extra-device-vectorization", "extra-device-vectorization", "", 0},
	{"modify-stack-limit", "modify-stack-limit", "true", harmless},
	{"dlink-time-opt", "dlto", "", noPtxas},
	{"gen-opt-lto", "gen-opt-lto", "", noPtxas},
	{"optix-ir", "optix-ir", "", noPtxas},
	{"jump-table-density", "jtd", "50", 0},
	{"device-stack-protector", "device-stack-protector", "true", 0},
	{"no-cache", "no-cache", "", harmless},
	{"frandom-seed", "frandom-seed", "1", verbatim},
	{"define-macro", "D", "X", verbatim},
	{"undefine-macro", "U", "X", verbatim},
	{"include-path", "I", "x", verbatim},
	{"pre-include", "include", "x", verbatim},
	{"no-source-include", "no-source-include", "", 0},
	{"std", "std", "c++11", 0},
	{"builtin-move-forward", "builtin-move-forward", "true", 0},
	{"builtin-initializer-list", "builtin-initializer-list", "true", 0},
	{"pch", "pch", "", pch | harmless},
	{"create-pch", "create-pch", "x", pch | verbatim},
	{"use-pch", "use-pch", "x", pch | verbatim},
	{"pch-dir", "pch-dir", ".", verbatim | harmless},
	{"pch-verbose", "pch-verbose", "true", harmless},
	{"pch-messages", "pch-messages", "true", harmless},
	{"instantiate-templates-in-pch", "instantiate-templates-in-pch", "true", harmless},
	{"disable-warnings", "w", "", harmless},
	{"Wreorder", "Wreorder", "", harmless},
	{"warning-as-error", "Werror", "all-warnings", harmless},
	{"restrict", "restrict", "", 0},
	{"device-as-default-execution-space", "default-device", "", 0},
	{"device-int128", "device-int128", "", 0},
	{"device-float128", "device-float128", "", 0},
	{"optimization-info", "opt-info", "inline", harmless},
	{"display-error-number", "err-no", "", harmless},
	{"no-display-error-number", "no-err-no", "", harmless},
	{"diag-error", "diag-error", "177", harmless},
	{"diag-suppress", "diag-suppress", "177", harmless},
	{"diag-warn", "diag-warn", "177", harmless},
	{"brief-diagnostics", "brief-diag", "true", harmless},
	{"time", "time", "-", timing | verbatim | harmless},
	{"fdevice-time-trace", "fdevice-time-trace", "x", timing | verbatim | harmless},
	{"split-compile", "split-compile", "1", 0},
	{"fdevice-syntax-only", "fdevice-syntax-only", "", noPtxas},
	{"minimal", "minimal", "", 0},
	{"version-ident", "version-ident", "true", 0},
	{"cudafe-options", "Xcudafe", "--display_error_number", 0},
	{"nvvm-options", "Xnvvm", "-O3", opaque},
}

func nativeNamed(long string) *native {
	if i := slices.IndexFunc(natives, func(n native) bool { return n.long == long }); i >= 0 {
		return &natives[i]
	}
	return nil
}

func nativeSpelled(name string) *native {
	if i := slices.IndexFunc(natives, func(n native) bool { return name == "--"+n.long || name == "-"+n.short }); i >= 0 {
		return &natives[i]
	}
	return nil
}

const hostOnly = "it applies to host code, and NVRTC compiles none"

// dropped gives, for each reason, the options of nvcc that cannot change the code that NVRTC makes.
var dropped = map[string][]string{
	hostOnly: {
		"optimize", "debug", "profile", "compiler-bindir", "allow-unsupported-compiler", "no-exceptions", "m64",
		"forward-unknown-to-host-compiler", "forward-unknown-opts", "use-local-env", "force-cl-env-setup", "qpp-config",
		"static-global-template-stub", "device-entity-has-hidden-visibility",
	},
	"it applies to linking and packaging, and NVRTC does neither": {
		"library", "library-path", "linker-options", "archive-options", "nvlink-options", "archiver-binary", "cudart",
		"cudadevrt", "shared", "no-device-link", "forward-unknown-to-host-linker", "host-linker-script",
		"augment-host-linker-script", "no-compress", "compress-mode", "fatbin-options",
	},
	"it steers nvcc itself": {
		"compile", "keep", "keep-dir", "save-temps", "objdir-as-tempdir", "verbose", "threads", "jobserver",
		"dont-use-profile", "input-drive-prefix", "dependency-drive-prefix", "drive-prefix",
	},
	"NVRTC has no such diagnostic": {
		"Wdefault-stream-launch", "Wmissing-launch-bounds", "Wext-lambda-captures-this", "Wno-deprecated-gpu-targets",
		"ftemplate-backtrace-limit",
	},
	"NVRTC writes no dependency file; kernkiln's cache follows the headers itself": {
		"generate-dependencies-with-compile", "generate-nonsystem-dependencies-with-compile", "dependency-output",
		"dependency-target-name", "generate-dependency-targets",
	},
	"it adds only comments to the PTX": {"source-in-ptx"},
	"it lets device code call host constexpr functions; NVRTC has none, and -default-device makes unannotated functions device code": {"expt-relaxed-constexpr"},
	"it is for lambdas in host code, and NVRTC compiles none":                                                                        {"extended-lambda", "expt-extended-lambda"},
}

// instead says what to use for an option of nvcc that matters and has no equivalent.
var instead = map[string]string{
	"fatbin":                          "compile a cubin for each architecture, and join them with fatbinary",
	"cuda":                            "use nvcc",
	"preprocess":                      "use nvcc -E",
	"generate-dependencies":           "use nvcc -M",
	"generate-nonsystem-dependencies": "use nvcc -MM",
	"device-link":                     "compile with -dc or -dlto, and link with nvJitLink or nvlink",
	"split-compile-extended":          "use --split-compile",
	"keep-device-functions":           "use -rdc=true, which keeps device functions with external linkage",
	"entries":                         "use -Xptxas --entry=NAME",
	"output-file":                     "NVRTC writes no file; ask the program for its PTX or cubin",
	"options-file":                    "put the file's options in the list",
	"output-directory":                "give the whole path to -o",
}

// frontEndWarnings are nvcc's -Werror kinds as nvcc passes them to the front end that NVRTC shares.
var frontEndWarnings = map[string]string{
	"all-warnings":            "--promote_warnings",
	"reorder":                 "--diag_error=out_of_order_ctor_init",
	"deprecated-declarations": "--diag_error=deprecated_entity,deprecated_entity_with_custom_message",
}
