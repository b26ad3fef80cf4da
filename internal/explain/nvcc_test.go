package explain

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/scripttest"
)

// These tests hold what explain says from the text alone against what nvcc's dry run says.

var (
	accidents = regexp.MustCompile(`tmpxft_[0-9a-f]+_[0-9a-f]+(-\d+)?|(?m)^nvcc warning.*\n`)
	written   = regexp.MustCompile(`(?: -o |--create=| cr |-- > )"?([^/" ][^"\s]*)`)
	images    = regexp.MustCompile(`--image3=kind=(\w+),sm=(\w+),`)
)

type oracle struct {
	nvcc, help, temp string
}

func newOracle(t *testing.T) oracle {
	nvcc := filepath.Join(scripttest.Toolkit(t), "bin", "nvcc")
	help, err := exec.Command(nvcc, "--help").Output()
	if err != nil {
		t.Fatal(err)
	}
	return oracle{nvcc, string(help), t.TempDir()}
}

func (o oracle) dryRun(words []string) (text string, accepted bool) {
	cmd := exec.Command(o.nvcc, append([]string{"--dryrun"}, words...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+o.temp)
	out, err := cmd.CombinedOutput()
	return accidents.ReplaceAllString(string(out), ""), err == nil
}

func explainText(line string) *Explanation {
	return Explain(Invocation{Program: "nvcc", Words: strings.Fields(line), Local: true}, nil)
}

// check returns nil for a command with an option that this toolkit lacks.
func (o oracle) check(t *testing.T, line string) *Explanation {
	t.Helper()
	e, words := explainText(line), strings.Fields(line)
	for _, arg := range e.command.Args {
		if arg.Is("ltoir", "compress-mode", "force-cl-env-setup", "use-local-env") && !strings.Contains(o.help, "\n--"+arg.Option.Long+" ") {
			return nil
		}
	}
	text, accepted := o.dryRun(words)
	if accepted == e.has(Refused) {
		t.Errorf("%s: explain finds %v, and nvcc ends with %q", line, e.Findings, text[max(0, len(text)-200):])
	}
	if !accepted || e.has(Refused) {
		return e
	}
	for _, finding := range e.Findings {
		if finding.Kind != NoEffect {
			continue
		}
		var rest []string
		for i, arg := range e.command.Args {
			if !slices.Contains(finding.args, i) {
				rest = append(rest, arg.Words...)
			}
		}
		if other, _ := o.dryRun(rest); other != text {
			t.Errorf("%s: %s But the dry run changes without it.", line, finding.Text)
		}
	}
	var claimed []string
	for _, output := range e.Outputs {
		claimed = append(claimed, output.Path)
	}
	if got := matches(written, text, "$1"); !e.command.Keeps() && !slices.Equal(sorted(claimed), got) {
		t.Errorf("%s: explain says that it writes %q, and nvcc %q", line, claimed, got)
	}
	if e.hasInput(cuda) && e.Targets.Open == "" && (e.stopsAt(objectPhases...) || e.stopsAt("fatbin", "lib")) {
		claimed = nil
		for kind, archs := range map[string][]fatbin.Arch{"elf": e.Targets.Machine, "ptx": e.Targets.PTX, "nvvm": e.Targets.LTO} {
			claimed = append(claimed, namesOf(kind, archs)...)
		}
		if got := matches(images, text, "${1}_$2"); !slices.Equal(sorted(claimed), got) {
			t.Errorf("%s: explain says that it embeds %q, and nvcc %q", line, claimed, got)
		}
	}
	return e
}

func sorted(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func matches(pattern *regexp.Regexp, text, template string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		found = append(found, string(pattern.ExpandString(nil, template, text, match)))
	}
	return sorted(found)
}

func (e *Explanation) says(kind Kind, text string) bool {
	return slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Kind == kind && strings.Contains(f.Text, text) })
}

func TestEveryIdleRuleHolds(t *testing.T) {
	o := newOracle(t)
	claimed := map[[2]string]bool{}
	for _, line := range []string{
		"-c a.cu --keep-dir k -maxrregcount=0 -cudart shared -Xlinker -s -nodlink -lm -L/x -cudadevrt none -Xnvlink -v -shared",
		"-c a.cu -Xarchive -v -arbin /usr/bin/ar -run-args x -MP -MT x -odir d -o x.o -dopt on",
		"-c a.cu --use-local-env", "-c a.cu --force-cl-env-setup",
		"-ptx a.cu -Xptxas -v -Xfatbin -compress-all -no-compress -c -cubin",
		"-cubin a.cu -compress-mode size -objtemp",
		"-c a.cpp -G -lineinfo -maxrregcount=32 -res-usage -use_fast_math -ftz=true -prec-div=false -prec-sqrt=false -fmad=false",
		"-c a.cpp -Xptxas -v -Xcudafe -w -extended-lambda -expt-extended-lambda -expt-relaxed-constexpr",
		"a.o -use_fast_math -ftz=true -prec-div=false -prec-sqrt=false -include x.h",
		"-c a.cu -arch=sm_80 -arch=sm_90 -O2 -O3",
	} {
		o.check(t, line)
		e := explainText(line)
		for _, finding := range e.Findings {
			for _, i := range finding.args {
				if option := e.command.Args[i].Option; option != nil {
					claimed[[2]string{option.Long, finding.why}] = true
				}
			}
		}
	}
	for _, rule := range idleRules {
		for _, option := range rule.options {
			if !claimed[[2]string{option, rule.why}] {
				t.Errorf("no command above has an idle --%s (%s)", option, rule.why)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	o := newOracle(t)
	for _, line := range []string{
		"-c", "-c a.cu -o", "-c a.cuh", "-c a.cu b.cu -o x.o", "-c -MF x.d a.cu", "-E -MD a.cu", "-lib -link a.cu",
		"-dc -rdc=false a.cu", "-dw -rdc=true a.cu", "-c -ewp -rdc=true a.cu", "-ltoir a.cu", "-ptx -dlto -arch=sm_80 a.cu",
		"-dc -dlto -gencode arch=compute_80,code=sm_80 a.cu", "-dc -dlto -G -arch=sm_80 a.cu",
		"-c -code=sm_80 a.cu", "-c -arch=sm_80 -code=sm_80 a.cu", "-c -arch=compute_90 -code=sm_80 a.cu", "-c -arch=80 a.cu", "-c -arch=SM_80 a.cu",
		"-c -gencode arch=compute_80 a.cu", "-c -gencode arch=compute_80,code=sm_80,compute_80 a.cu", "-c -gencode arch=compute_80,code=compute_90 a.cu",
		"-ptx -arch=all a.cu", "-cubin -arch=compute_80 a.cu", "-cubin -gencode arch=compute_80,code=[sm_80,compute_80] a.cu",
	} {
		if e := o.check(t, line); e != nil && !e.has(Refused) {
			t.Errorf("%s is not refused", line)
		}
	}
}

func TestConflictsAndNotes(t *testing.T) {
	o := newOracle(t)
	for _, c := range []struct {
		line     string
		kind     Kind
		text     string
		evidence string
	}{
		{"-c -G -lineinfo a.cu", Conflict, "-G overrides -lineinfo", `ptxas .* -g --dont-merge-basicblocks`},
		{"-c -G -O3 a.cu", Conflict, "-O3 is for host code only", `cicc.* -O0 `},
		{"-c -ftz=false -use_fast_math a.cu", Conflict, "-ftz=false overrides", `-ftz=0 -prec_div=0`},
		{"-c a.cu -o a.ptx", Conflict, "a.ptx will hold an object", ` -c .* -o "a.ptx"`},
		{"-c a.cu d/a.cu", Conflict, "a.o is written more than once", `(?s)-o "a.o".*-o "a.o"`},
		{"-c -DN=1 -DN=2 a.cu", Conflict, "the last, 2, counts", `"N=1" +-D "N=2"`},
		{"-c -gencode arch=compute_80,code=sm_80 a.cu", Note, "add -gencode arch=compute_80,code=compute_80", `kind=elf,sm=80`},
		{"-c -gencode arch=compute_90a,code=[sm_90a,compute_90a] a.cu", Note, "no PTX for newer GPUs", `kind=ptx,sm=90a`},
		{"-c -arch=sm_90 -gencode arch=compute_75,code=sm_75 a.cu", Note, "Nothing here runs on sm_80", `kind=elf,sm=75`},
		{"-c -arch=compute_80 -Xptxas -v a.cu", Note, "No register counts", `kind=ptx,sm=80`},
	} {
		text, _ := o.dryRun(strings.Fields(c.line))
		if e := o.check(t, c.line); !e.says(c.kind, c.text) || !regexp.MustCompile(c.evidence).MatchString(text) {
			t.Errorf("%s: want %q in %v, and %s in\n%s", c.line, c.text, e.Findings, c.evidence, text)
		}
	}
	for _, line := range []string{"-c -arch=sm_90a -lineinfo -O3 -DN -DN=1 a.cu --keep --keep-dir k", "-c -arch=sm_80 -G -dopt on -lineinfo -O3 a.cu", "-ptx -arch=sm_90 -Xptxas -w a.cu", "-arch=sm_80 a.cu b.o -lm -cudart shared -o app"} {
		if e := o.check(t, line); len(e.Findings) > 0 {
			t.Errorf("%s is sound, but has %v", line, e.Findings)
		}
	}
}

func TestRandomCommands(t *testing.T) {
	o := newOracle(t)
	random := rand.New(rand.NewPCG(5, 5))
	pick := func(choices string) string {
		split := strings.Split(choices, "|")
		return split[random.IntN(len(split))] + " "
	}
	const extras = "|-G|-lineinfo|-g|-O3|-MD|-rdc=true|-dlto|-keep|-keep-dir k|-odir d|-lm|-cudart shared|-Xptxas -v|-use_fast_math|-no-compress|-maxrregcount=0|-shared|-MP|-c"
	for range 120 {
		line := pick("-c|-c|-dc|-ptx|-cubin|-fatbin|-lib|-dlink||-E|-M|-cuda") + pick("a.cu|src/a.cu|a.cu b.cu|a.cpp|a.cu b.cpp|a.o|a.cu b.o") + pick("||-o out/x") +
			pick("|-arch=sm_80|-arch=sm_90|-arch=sm_90a|-arch=compute_86|-arch=compute_80 -code=sm_80,sm_86|-gencode arch=compute_80,code=[sm_80,compute_80]|"+
				"-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90|-arch=sm_80 -gencode arch=compute_90,code=compute_90") +
			pick(extras) + pick(extras)
		e := o.check(t, line)
		if e.has(Refused) {
			continue
		}
		for _, recipe := range e.Recipes {
			text, _ := o.dryRun(recipe.words)
			for _, path := range recipe.Paths {
				if !regexp.MustCompile(`(?m)^#\$ \S*(cicc|ptxas).* -o "` + path + `"`).MatchString(text) {
					t.Errorf("%s: to get a %s, %s; but then nvcc ends with %q", line, recipe.Gives, recipe, text[max(0, len(text)-200):])
				}
			}
		}
	}
}

func TestLongLinkIsLeftToNvcc(t *testing.T) {
	in := Invocation{Program: newOracle(t).nvcc, Words: slices.Repeat([]string{"object.o"}, 2000), Local: true}
	if graph, err := (Toolkit{CacheDir: t.TempDir()}).Plan(t.Context(), in); err != nil || graph.Fallback != "long-command" {
		t.Errorf("got %.300v, %v", graph, err)
	}
}

func TestDefaultArchitecture(t *testing.T) {
	in := Invocation{Program: newOracle(t).nvcc, Words: []string{"-c", "a.cu"}, Local: true}
	graph, err := Toolkit{CacheDir: t.TempDir()}.Plan(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	if got := Explain(in, graph).Targets.String(); got != graph.images.String() || graph.release == (plan.Release{}) {
		t.Errorf("explain says %s, and CUDA %s embeds %s", got, graph.release, graph.images)
	}
}
