package triage

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/proc"
)

func TestFlagsAreTakenApart(t *testing.T) {
	for _, test := range []struct{ words, want []string }{
		{[]string{"-Xcompiler", "-Wall -O2,-g"}, []string{"-Xcompiler=-Wall", "-Xcompiler=-O2", "-Xcompiler=-g"}},
		{[]string{"--compiler-options=--param,a=1,-Wl\\,-z"}, []string{"-Xcompiler=--param a=1", "-Xcompiler=-Wl\\,-z"}},
		{[]string{"-Xcompiler", `-DA="b c" /O2 /std:c++17`}, []string{`-Xcompiler=-DA="b c"`, "-Xcompiler=/O2", "-Xcompiler=/std:c++17"}},
		{[]string{"-Ia,b", "-gencode", "arch=compute_80,code=sm_80"}, []string{"-I a", "-I b", "-gencode arch=compute_80,code=sm_80"}},
		{[]string{"-Xcompiler", "-MD -MF a.d -save-temps", "-Xlinker=-Map=a.map", "--keep", "-run", "-Xptxas=-o,a.cubin"}, []string{"-Xcompiler=-MD"}},
		{[]string{"-Xcompiler", "-MF", "-Xcompiler", "a.d", "-G"}, []string{"-G"}},
	} {
		var c command
		for _, arg := range joinValues(cmdline.ParseText(test.words).Args) {
			c.add(arg)
		}
		if got := c.flags.spelled(); !slices.Equal(got, test.want) {
			t.Errorf("%q gives %q, want %q", test.words, got, test.want)
		}
	}
}

func judged(output string, status int) outcome {
	reader := transcript{dir: "/my dir"}
	for line := range strings.SplitSeq(output, "\n") {
		reader.read(line)
	}
	return reader.judge(proc.Result{Exit: proc.Exit{Status: status}}, false)
}

func TestSymptoms(t *testing.T) {
	for _, test := range []struct {
		output string
		status int
		want   Symptom
	}{
		{"a.cu(1): error: ignored", 0, ""},
		{"LLVM ERROR: out of memory\nAborted", 134, Memory},
		{"terminate called after throwing an instance of 'std::bad_alloc'", 134, Memory},
		{"g++: fatal error: Killed signal terminated program cc1plus", 1, Memory},
		{"LLVM ERROR: Cannot select", 134, InternalError},
		{"a.cu:3:1: internal compiler error: Segmentation fault", 1, InternalError},
		{"NVC++-F-0000-Internal compiler error. bad ili 12", 2, InternalError},
		{"Segmentation fault", 139, Crash},
		{"nvcc error   : 'ptxas' died due to signal 11 (Invalid memory reference)", 11, Crash},
		{"nvcc error   : 'cicc' died with status 0xC0000005 (ACCESS_VIOLATION)", 5, Crash},
		{`a.cu(1): error: static assertion failed with "internal error: out of memory"`, 2, Error},
		{"a.cu(1): error: expected a \";\"\n  fail(out of memory)", 2, Error},
		{"", 255, Error},
	} {
		if got := judged(test.output, test.status).symptom; got != test.want {
			t.Errorf("%q is %q, want %q", test.output, got, test.want)
		}
	}
}

func TestSameFailure(t *testing.T) {
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{"/my dir/a.cu(9): error: boom", "reduced.cu(1): error: boom", true},
		{"ptxas error   : Entry function '_Z1kPf' uses 0x10000 bytes", "ptxas error   : Entry function '_Z1kv' uses 0x20000 bytes", true},
		{"cannot open /my dir/a.cu", "cannot open /tmp/b/reduced.cu", true},
		{`a.cu(9): error: identifier "x" is undefined`, `a.cu(9): error: identifier "y" is undefined`, false},
		{"a.cu:1:10: fatal error: lib/x.h: No such file", "a.cu:1:10: fatal error: lib/y.h: No such file", false},
	} {
		if got := judged(test.a, 1).failure == judged(test.b, 1).failure; got != test.same {
			t.Errorf("%q and %q: same is %v", test.a, test.b, got)
		}
	}
}

func FuzzPatternMatchesItsMessage(f *testing.F) {
	f.Add(`"/a b/c.cu", line 3: [x] (0x1F) \ $`)
	f.Fuzz(func(t *testing.T, message string) {
		message = strings.ReplaceAll(strings.ToValidUTF8(message, "?"), "\n", " ")
		if matched, err := regexp.MatchString(patternOf(message), message); !matched {
			t.Errorf("%q does not match %q: %v", patternOf(message), message, err)
		}
	})
}

func TestPaddedIsExact(t *testing.T) {
	for length := len("/base"); length < 500; length++ {
		if got := padded("/base", length); len(got) != length {
			t.Fatalf("%d: %q", length, got)
		}
	}
}

func TestInlineReadsGuardedHeadersOnce(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// Each header includes the next twice, so a naive copy would have 2^40 parts.
	for i := range 40 {
		write(fmt.Sprint(i, ".h"), fmt.Sprintf("\ufeff#ifndef H%d\r\n#define H%[1]d\r\n#include \"%d.h\"\r\n#include <%[2]d.h>\r\n#endif", i, i+1))
	}
	write("40.h", "#pragma once\n#include \"40.h\"\nint last;")
	write("list.h", "ITEM(a)")
	text, err := inline("#if 0\n#include \"40.h\"\n#endif\n#include \"0.h\"\n#include \"list.h\"\n#include \"list.h\"\n#include <vector>\n", dir, headerPath{dir})
	for part, want := range map[string]int{"int last;": 2, "#define INCLUDED_1": 2, "ITEM(a)": 2, "#include": 1, "#pragma": 0, "\ufeff": 0} {
		if got := strings.Count(text, part); got != want || err != nil {
			t.Errorf("%q occurs %d times, want %d; error %v", part, got, want, err)
		}
	}
}
