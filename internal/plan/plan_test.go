//go:build linux

package plan

import (
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/scripttest"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// checkGraph wants each file written once, by a step before all that read it.
func checkGraph(t *testing.T, p *Plan) (delivered []string) {
	written := map[*File]bool{}
	for _, step := range p.Steps {
		for _, port := range step.Reads {
			if !written[port.File] {
				t.Fatalf("%s reads %s before it is written", step.Label(), port.Name)
			}
		}
		for _, port := range step.Writes {
			if written[port.File] || port.File.By != step {
				t.Fatalf("%s is not the only writer of %s", step.Label(), port.Name)
			}
			if written[port.File] = true; port.File.Destination != "" && !port.File.Kept {
				delivered = append(delivered, port.File.Destination)
			}
		}
	}
	return delivered
}

// nvcc's plan for a random command is a graph that delivers the files which cmdline expects, and names no accident.
func TestPlansOfRandomCommands(t *testing.T) {
	nvcc := filepath.Join(scripttest.Toolkit(t), "bin", "nvcc")
	work, err := workdir.New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer work.Remove()
	random := rand.New(rand.NewPCG(1, 7))
	for range 40 {
		var words []string
		for _, choices := range [][]string{
			{"-c", "-dc", "-dc -dlto", "-c -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]", "-ptx", "-cubin", "-fatbin"},
			{"k.cu", "a,b/$k.cu -o out/x.y", "one.cu two.cu -odir out", "k.cu -MD -MF deps", "k.cu -MMD -o x.o"},
			{"", "-g", "-G", "-lineinfo -O3", "-Xcompiler -flto"}, {"", "-t4", "--keep"},
		} {
			words = append(words, strings.Fields(choices[random.IntN(len(choices))])...)
		}
		command := cmdline.ParseText(words)
		p, err := Make(t.Context(), nvcc, command, work, proc.Watch{})
		if err == nil {
			err = p.Rewrite()
		}
		if err != nil {
			t.Fatalf("%q: %v", words, err)
		}
		got, want := checkGraph(t, p), slices.Concat(command.Outputs(), command.DependencyFiles())
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%q delivers %q, want %q", words, got, want)
		}
		if slices.Contains(p.Variables, "PWD") {
			t.Errorf("%q depends on %q", words, p.Variables)
		}
		for _, step := range p.Steps {
			for _, accident := range []string{"tmpxft", work.Path, aliasDirPrefix, "kernkilnstem"} {
				if strings.Contains(strings.Join(step.Args, " "), accident) {
					t.Errorf("%q: %s has %q", words, step.Label(), step.Args)
				}
			}
		}
	}
}

// A line is either refused, or split as the shell that nvcc uses would split it.
func TestWordsAreTheShells(t *testing.T) {
	t.Setenv("TWO", "two  words")
	pieces := []string{" ", " ", "a", `"b c"`, `'d"'`, `\"`, `\ `, `\\`, "$TWO", `"$TWO"`, "${TWO}x", "$UNSET", `""`, `"\$\n"`, "=", ",", "#", "~", "*", "$", "é", "{a,b}", "$((1+2))"}
	random := rand.New(rand.NewPCG(1, 8))
	var script, got strings.Builder
	accepted := 0
	for range 2000 {
		line := "tool "
		for range 1 + random.IntN(6) {
			line += pieces[random.IntN(len(pieces))]
		}
		if words, err := new(Plan).words(line); err == nil {
			accepted++
			script.WriteString("printf '<%s>' " + line + "\necho\n")
			got.WriteString("<" + strings.Join(words, "><") + ">\n")
		}
	}
	cmd := exec.Command("sh")
	cmd.Stdin = strings.NewReader(script.String())
	want, err := cmd.Output()
	if err != nil || accepted < 500 {
		t.Fatalf("%d lines were accepted: %v", accepted, err)
	}
	lines, wanted := strings.Split(script.String(), "\n"), strings.Split(string(want), "\n")
	for i, line := range strings.Split(got.String(), "\n") {
		if line != wanted[i] {
			t.Errorf("%s: got %s, want %s", lines[2*i], line, wanted[i])
		}
	}
}

func FuzzDryRun(f *testing.F) {
	f.Add(`#$ PATH=/bin
#$ gcc -D__CUDA_ARCH__=900 -E "/kernkilndir0/kernkilnstem0x.cu" -o "/w/k.cpp1.ii"
#$ cicc -arch compute_90 --include_file_name "k.fatbin.c" --gen_module_id_file --module_id_file_name "/w/k.module_id" --stub_file_name "/w/k.cudafe1.stub.c" "/w/k.cpp1.ii" -o "/w/k.ptx"
#$ -- Filter Dependencies -- > k.d
#$ cudafe++ --gen_c_file_name "/w/k.cudafe1.cpp" --stub_file_name "k.cudafe1.stub.c" --module_id_file_name "/w/k.module_id" "/w/k.cpp1.ii"
#$ ptxas -arch=sm_90 "/w/k.ptx" -o "/w/k.cubin"
#$ fatbinary "--image3=file=/w/k.cubin" --embedded-fatbin="/w/k.fatbin.c"
#$ rm /w/k.fatbin
#$ gcc -c "/w/k.cudafe1.cpp" -o "k.o"
`)
	f.Add("#$ gcc -E \"/kernkilndir0/kernkilnstem0x.cu\" -o /w/k.ii\n#$ -- Filter Dependencies -- > k.d\n")
	f.Add("#$ gcc -E -o /w/a /w/b\n#$ -- Filter Dependencies -- > k.d\n")
	f.Add("#$ gcc -E /kernkilndir0/kernkilnstem0x.cu -o /w/a\n#$ ptxas /w/a --gen_module_id_file\n")
	f.Fuzz(func(t *testing.T, output string) {
		if strings.Contains(output, "@") {
			t.Skip("it would read files")
		}
		names := &aliases{}
		names.addInput("k.cu")
		if p, err := parse(output, cmdline.ParseText([]string{"-c", "k.cu"}), names, "/w/"); err == nil && p.Rewrite() == nil {
			checkGraph(t, p)
		}
	})
}
