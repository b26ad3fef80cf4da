package cmdline

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

var helpEntry = regexp.MustCompile(`(?m)^(--[\w-]+)(.*?)\s+(?:\((-[\w-]+)\)|--[\w-]+)\s*$`)

func TestEveryOptionOfNvccIsKnown(t *testing.T) {
	help, err := exec.Command(filepath.Join(scripttest.Toolkit(t), "bin", "nvcc"), "--help").Output()
	entries := helpEntry.FindAllStringSubmatch(string(help), -1)
	if listed := len(regexp.MustCompile(`(?m)^--\w`).FindAll(help, -1)); err != nil || len(entries) < 100 || len(entries) != listed {
		t.Fatalf("read %d options of %d: %v", len(entries), listed, err)
	}
	for _, entry := range entries {
		form := Flag
		if strings.Contains(entry[2], ",...") {
			form = List
		} else if entry[2] != "" || entry[1] == "--dependency-output" || entry[1] == "--qpp-config" { // the help omits their values
			form = Single
		}
		if option := Lookup(entry[1]); option == nil || entry[3] != "" && "-"+option.Short != entry[3] || option.Form != form {
			t.Errorf("%s is %+v", strings.Join(strings.Fields(entry[0]), " "), option)
		}
	}
}

func TestOutputs(t *testing.T) {
	for line, want := range map[string]string{
		"-c a/k.cu b.cpp":             "k.o b.o",
		"-c -ptx k.cu -odir out -MD":  "out/k.ptx out/k.d",
		"-dc k.cu -o=x.y.o -MMD":      "x.y.o x.y.d",
		"-c k.cu -o a -o b -MD -MF d": "b d",
		"-dlink -cubin a.o b.o":       "a_dlink.cubin",
		"-I k.cu -Xcompiler -c m.cu":  "a.out",
		"-E k.cu":                     "",
	} {
		c := ParseText(strings.Fields(line))
		if got := strings.Join(slices.Concat(c.Outputs(), c.DependencyFiles()), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

// An argument means the same in either spelling, in an options file and in a variable.
func TestSpellingsAgree(t *testing.T) {
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 6))
	type meaning struct{ long, value string }
	for range 200 {
		var want, got []meaning
		var groups [4][]string
		for i := range groups {
			for range random.IntN(4) {
				option := Options[random.IntN(len(Options))]
				if option.Long == "options-file" || Lookup("-"+option.Short).Long != option.Long {
					continue
				}
				word, value := []string{"--" + option.Long, "-" + option.Short}[random.IntN(2)], ""
				if option.Form != Flag {
					value = []string{"1", "a=b", "-c", "x.cu"}[random.IntN(4)]
					word += []string{"=", " "}[random.IntN(2)] + value
				}
				groups[i], want = append(groups[i], strings.Fields(word)...), append(want, meaning{option.Long, value})
			}
		}
		t.Setenv(PrependVariable, strings.Join(groups[0], " "))
		t.Setenv(AppendVariable, strings.Join(groups[3], "  "))
		if err := os.WriteFile("options", []byte(strings.Join(groups[2], "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		c := Parse(append(groups[1], "-optf", "options"))
		for _, arg := range c.Args {
			got = append(got, meaning{arg.Option.Long, arg.Value})
		}
		if c.Problem != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q: got %v, %v", groups, got, c.Problem)
		}
	}
}

func TestOptionsFilesThatNeverEndAreRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "self"), []byte(strings.Repeat("-optf self ", 50)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"self", os.DevNull, "missing"} {
		if ParseIn(dir, []string{"-optf", name}).Problem == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("-c k.cu -o")
	f.Add(`-Xcompiler "-O2,-g" -I=a -m64 -t4 -gencode arch=compute_90,code=[sm_90,compute_90] -  --x`)
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		c := ParseText(words)
		if got, _ := c.Respell(nil, func(arg Arg) []string { return arg.Words }); !slices.Equal(got, words) {
			t.Fatalf("%q came back as %q", words, got)
		}
		if got := strings.Join(SplitList(line), ","); got != line {
			t.Fatalf("the list %q came back as %q", line, got)
		}
		if files := c.DependencyFiles(); len(files) > max(1, len(c.Outputs())) {
			t.Fatalf("%q has the dependency files %q", words, files)
		}
		splitOptionsFile(line)
	})
}
