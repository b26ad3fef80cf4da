package preamble

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

func gcc(input []byte, args ...string) ([]byte, bool) {
	var stderr bytes.Buffer
	cmd := exec.Command("gcc", append([]string{"-E", "-x", "c++", "-Wall", "-DGIVEN=1", "-Iinclude"}, args...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	out, err := cmd.Output()
	return out, err == nil && stderr.Len() == 0
}

func scanAll(paths []string) map[string]*inputs.Source {
	sources := map[string]*inputs.Source{}
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		sources[path] = inputs.Scan(text)
	}
	return sources
}

// inParts does what a build does, and reports whether it would have used the result.
func inParts(t *testing.T, path string, whole []byte) ([]byte, bool) {
	source, ok := Split(path)
	if !ok {
		return nil, false
	}
	head, length, ok := source.HeadText(whole)
	state, restorable := source.StateOf(State{}, scanAll(pptext.Paths(whole[:length])), inputs.Scan([]byte(source.Head)))
	macros, listed := source.Macros(head, state, func(option string, input []byte) ([]byte, bool) { return gcc(input, option, "-") })
	if !ok || !restorable || !listed {
		return nil, false
	}
	write(t, "system.h", string(macros.System))
	write(t, "user.h", string(macros.User))
	output, ok := gcc(source.BodyInput(head), "-imacros", "system.h", "-imacros", "user.h", "-")
	body, found := source.BodyText(output)
	return source.Join(head, body), ok && found && source.Allows(state, scanAll(append(pptext.Paths(body), path)))
}

func write(t *testing.T, path, text string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o777)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestPartsEqualTheWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"src/beside.h":     "#define BESIDE __FILE__\nconst char* b = __FILE__;\n",
		"include/once.h":   "#pragma once\nint once = __COUNTER__;\n",
		"include/pushes.h": "#define M 1\n#pragma push_macro(\"M\")\n#undef M\n#define M 2\n#pragma pop_macro(\"M\")\n",
		"include/leaves.h": "#define M 1\n#pragma push_macro(\"M\")\n#undef M\n",
		"include/poison.h": "#pragma GCC poison bad\n",
		"include/base.h":   "#define BASE __BASE_FILE__\n",
		"include/here.h":   "int on_the_path;\n",
		"here.h":           "int in_the_current_directory;\n",
	} {
		write(t, path, text)
	}
	for text, used := range map[string]bool{
		"int x = __LINE__;\n": true,
		"/* a licence\n*/\n#define A(x) #x\n#include <stddef.h>\n\nint* p = NULL; A( a  b ) __LINE__ __FILE__\n": true,
		"\ufeff#include <stddef.h>\r\nNULL\r\n": true,
		"#include <stddef.h>":                   true,
		"#if GIVEN\n#include \"beside.h\"\n#endif\nBESIDE\n#include \"beside.h\"\n": true,
		"#undef GIVEN\n#include <once.h>\nGIVEN __COUNTER__ __COUNTER__\n":          true,
		"#include <stddef.h>\n#pragma pack(1)\n\n#include <once.h>\nx\n":            true,
		"#include <pushes.h>\nM\n":    true,
		"#include <poison.h>\ngood\n": true,
		"#include <stddef.h>\n#ifdef GIVEN\n#include <once.h>\nint inside;\n#endif\n": true,
		"#include <once.h>\nx\n#include <once.h>\n":                                   false,
		"#include <leaves.h>\n#pragma pop_macro(\"M\")\nM\n":                          false,
		"#include <stddef.h>\n#line 500 \"made.cu\"\nint x;\n":                        false,
		"\n\n#include <stddef.h>\n#line 1\nint x;\n":                                  false,
		"#include <base.h>\nBASE\n":                                                   false,
		"#include \"here.h\"\n":                                                       false,
		"#include <stddef.h>\n#if __has_include(\"beside.h\")\nint found;\n#endif\n":  false,
		"#define NAME \"beside.h\"\n#include NAME\n":                                  false,
	} {
		write(t, "src/a.cu", text)
		whole, ok := gcc(nil, "src/a.cu")
		if !ok {
			t.Fatalf("gcc rejects %q", text)
		}
		joined, ok := inParts(t, "src/a.cu", whole)
		canonical := func(raw []byte) pptext.Sums {
			return pptext.Sum(pptext.Canonical(raw, pptext.Naming{Head: "neutral"}).Data, nil)
		}
		if ok != used || ok && canonical(joined) != canonical(whole) {
			t.Errorf("%q: used %v, want %v\nwhole:\n%s\nin parts:\n%s", text, ok, used, whole[max(0, len(whole)-300):], joined[max(0, len(joined)-300):])
		}
	}
}

func TestAHeadThatHoldsMoreIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a.cu", "#include <stddef.h>\nint of_the_body;\n")
	whole, _ := gcc(nil, "a.cu")
	source, _ := Split("a.cu")
	if _, ok := source.Macros(whole, State{}, func(option string, input []byte) ([]byte, bool) { return gcc(input, option, "-") }); ok {
		t.Error("another source would get this one's body")
	}
}

func FuzzSplit(f *testing.F) {
	f.Add([]byte("// c\n#if A\n#include \"a.h\" /* b\n*/\n#endif\nint x;\n#include \"a.h\"\n"), []byte("# 1 \"a\"\n#define X 1\n__kernkiln_counter 2\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, output []byte) {
		write(t, dir+"/a.h", "")
		write(t, dir+"/a.cu", string(text))
		if source, ok := Split(dir + "/a.cu"); ok {
			head, _, _ := source.HeadText(output)
			source.Join(head, source.BodyInput(head))
			source.Macros(head, State{}, func(string, []byte) ([]byte, bool) { return output, true })
		}
	})
}
