package differential

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
)

// A file is a list of pieces, each a few whole lines, so that any edit leaves it well formed.
type file struct {
	path       string
	head, body []string
	crlf, bom  bool
}

type project struct {
	random  *rand.Rand
	sources []*file
	headers []*file
	flags   map[string]bool
	// lean leaves out the toolkit's own prelude, which makes each step five times as quick.
	lean bool
	// absolute spells paths from the checkout, which is one of several; trim asks for them to be trimmed.
	absolute, trim bool
	checkout       int
	names          int
}

// leanPrelude declares the little that a kernel launch needs.
const leanPrelude = `#include <cuda_runtime_api.h>
#include <device_launch_parameters.h>
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, struct CUstream_st* = 0);
extern "C" cudaError_t __cudaGetKernel(void*, const void*);
extern "C" cudaError_t __cudaLaunchKernel_helper(void*, dim3, dim3, void**, size_t, cudaStream_t);
`

var optionalFlags = []string{
	"-O2", "-g", "-lineinfo", "-G", "-rdc=true", "-DLEVEL=2", "-DWIDE", "-std=c++20", "-Xcompiler=-Wall", "-Xcompiler=-fPIC",
	"--use_fast_math", "-MD", "-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_89,code=sm_89", "-w", "-Xptxas=-v", "-DNDEBUG", "-ccbin=clang++", "--extended-lambda", "-rdc=true -gencode=arch=compute_86,code=lto_86", "-Xcompiler=-pedantic-errors,-Wno-pedantic",
}

func newProject(seed uint64, lean bool) *project {
	p := &project{random: rand.New(rand.NewPCG(seed, 0)), flags: map[string]bool{}, lean: lean}
	prelude := ""
	if lean {
		// The padding makes the prefix long enough to be worth a precompiled header.
		prelude = leanPrelude
		for i := range 150 {
			prelude += fmt.Sprintf("void padding_%d_%s();\n", i, strings.Repeat("x", 1000))
		}
	}
	p.headers = []*file{
		{path: "include/base.h", head: []string{"#pragma once", prelude, "#include <assert.h>", "#include <stddef.h>", "#include <vendor.h>"}, body: []string{
			"#ifndef LEVEL\n#define LEVEL 1\n#endif", "#define HERE (__LINE__ + LEVEL)",
			"__host__ __device__ inline int mix(int x) { return x * 31 + HERE; }",
		}},
		{path: "src/local.h", head: []string{"#ifndef LOCAL_H\n#define LOCAL_H\n#define LOCAL 5\n#endif"}},
		{path: "include/own.h", head: []string{"#pragma once", `#include "base.h"`}, body: []string{"static inline const char* own() { return __FILE__; }"}},
		{path: "system/vendor.h", head: []string{"#pragma once"}, body: []string{
			"#define VENDOR_TRUTH(x) ((x) == (x))", "#define VENDOR_UNUSED int vendor_unused;",
		}},
	}
	for _, path := range []string{"src/a.cu", "src/b.cu", "c.cu"} {
		p.sources = append(p.sources, &file{path: path, head: []string{`#include "base.h"`}, body: []string{p.kernel(), p.hostFunction()}})
	}
	return p
}

func (p *project) name(kind string) string {
	p.names++
	return fmt.Sprint(kind, p.names)
}

func pick[T any](p *project, from ...T) T { return from[p.random.IntN(len(from))] }

func (p *project) statement(device bool) string {
	number := p.random.IntN(1000)
	choices := []string{
		fmt.Sprintf("  v = mix(v) + %d;", number), fmt.Sprintf("  v ^= %d; // remark", number), "  v += HERE;", "  while (v > 900) { if (v & 8) break; v--; }", "  [&] { if (v) { v++; return; } }();", "  v += __COUNTER__;", "", "  /* gap */\n\n",
		"  assert(v != 77);", "  v += VENDOR_TRUTH(v) + (NULL != &v);", "#ifdef WIDE\n  v *= 64;\n#endif", "#ifdef EXTRA\n  v -= EXTRA;\n#endif",
		"#ifdef LOCAL\n  v += LOCAL;\n#endif", "  v += sizeof(__FILE__);", "  { VENDOR_UNUSED }", "  v += [&] { return sizeof(__PRETTY_FUNCTION__) + v; }();", "  { static int kept; struct { int n; } local{v}; v += kept += local.n; }", "#pragma unroll\n  for (int i = 0; i < 4; i++) v = mix(v);",
		"  v += sizeof(R\"x(one\n" + strings.Repeat("\n", number%3) + "# 7 \"two\"\n#if 0\n)x\");",
		"#ifndef __CUDA_ARCH__\n  v += 3;\n#endif", "#if __CUDA_ARCH__ > 800\n  v += 5;\n#endif", "  { const int archs[] = {__CUDA_ARCH_LIST__}; v += sizeof archs; }", "#if __has_include(\"late.h\")\n  v += 11;\n#endif",
	}
	if !device {
		choices = slices.DeleteFunc(choices, func(s string) bool { return strings.HasPrefix(s, "#pragma") })
	}
	if p.lean && device {
		choices = slices.DeleteFunc(choices, func(s string) bool { return strings.Contains(s, "assert") })
	}
	if p.random.IntN(12) == 0 { // these make diagnostics, or let places reach the code
		return pick(p, "  { int idle; }", "  v += __builtin_LINE();", "  if (v < sizeof v) v++;", "#warning careful", "  v += missing;")
	}
	return pick(p, choices...)
}

// slot is where statements are added to a function.
const slot = "  // next\n"

func (p *project) kernel() string {
	name := p.name("kernel")
	kernel := fmt.Sprintf("__global__ void %s(int* p) {\n  int v = *p;\n%s  p[threadIdx.x] = v;\n}", name, slot)
	kernel = pick(p, kernel, "static "+kernel, "namespace {\n"+kernel+"\n}", "template <int = 0>\n"+kernel)
	return fmt.Sprintf("%s\n%svoid launch_%s(int* p) { %[3]s<<<1, 32>>>(p); }", kernel, pick(p, "", "", "__attribute__((used)) static "), name)
}

func (p *project) hostFunction() string {
	return fmt.Sprintf("%sint %s(int v) {\n%s  return v;\n}", pick(p, "", "", "__attribute__((used)) static "), p.name("host"), slot)
}

func (p *project) layout() string {
	return pick(p, "", "\n\n", "// remark", "/* a remark\n   of two lines */", strings.Repeat("\n", 12), "/* #include <none> */")
}

func (p *project) directive() string {
	return pick(p,
		fmt.Sprintf("#undef EXTRA\n#define EXTRA %d", p.random.IntN(9)), "#undef EXTRA", "#undef EXTRA\n#define EXTRA __LINE__",
		"#include <stdint.h>", "#include <limits.h> // for INT_MAX", "#ifdef WIDE\n#include <float.h>\n#endif", `#include "base.h"`, `#include "own.h"`,
		"#if __has_include(\"local.h\")\n#include \"local.h\"\n#endif", "#pragma nv_diag_suppress 177", "#pragma GCC diagnostic ignored \"-Wsign-compare\"",
		"#pragma push_macro(\"EXTRA\")\n#undef EXTRA\n#define EXTRA 40\n#pragma pop_macro(\"EXTRA\")", "#pragma push_macro(\"EXTRA\")", "#pragma pop_macro(\"EXTRA\")",
		"#if __COUNTER__\n#endif", "#undef EXTRA\n#if (0, __CUDA_ARCH_LIST__) > 800\n#define EXTRA 7\n#endif", "#pragma GCC poison forbidden", "#undef NDEBUG\n#include <assert.h>", "#define \\\n  SPLICED 1",
	)
}

func (p *project) insert(pieces *[]string, piece string) {
	*pieces = slices.Insert(*pieces, p.random.IntN(len(*pieces)+1), piece)
}

// edit makes one random change that bears on a source, and says what it was.
func (p *project) edit(source *file) string {
	header := pick(p, p.headers...)
	switch n := p.random.IntN(100); {
	case n < 30:
		i := p.random.IntN(len(source.body))
		source.body[i] = strings.Replace(source.body[i], slot, p.statement(strings.Contains(source.body[i], "__global__"))+"\n"+slot, 1)
		return "a statement"
	case n < 33:
		i := p.random.IntN(len(source.body))
		source.body[i] = strings.Replace(source.body[i], "return; }", pick(p, "return;\n}", "\nreturn; }"), 1)
		source.body[i] = strings.Replace(source.body[i], "break; v--; }", pick(p, "break;\nv--; }", "break; v--;\n}"), 1)
		return "a line is broken"
	case n < 42:
		p.insert(&source.body, p.layout())
		return "the body's layout"
	case n < 48:
		p.insert(&source.head, p.layout())
		return "the head's layout"
	case n < 55:
		p.insert(&source.head, p.directive())
		return "a directive among the includes"
	case n < 60:
		p.insert(&source.body, pick(p, p.directive(), p.kernel(), p.hostFunction(), `#line 500 "generated.cu"`, "#line 1", `#include "own.h"`))
		return "a declaration or a late directive"
	case n < 66:
		p.insert(&header.body, p.layout())
		return "the layout of " + header.path
	case n < 69:
		if header = pick(p, p.headers[0], p.headers[2], p.headers[3]); p.random.IntN(2) == 0 {
			p.insert(&header.body, p.directive())
		} else {
			p.insert(&header.body, fmt.Sprintf("inline int %s() { return __LINE__; }", p.name("helper")))
		}
		return "the contents of " + header.path
	case n < 72:
		flag := pick(p, "-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_89,code=sm_89")
		p.flags[flag] = !p.flags[flag]
		return "the architectures"
	case n < 78:
		flag := pick(p, optionalFlags...)
		if _, err := exec.LookPath("clang++"); err != nil && strings.Contains(flag, "clang") {
			return "nothing"
		}
		if len(p.flags) >= 3 {
			clear(p.flags)
		}
		p.flags[flag] = true
		return "the flags"
	case n < 80:
		source.crlf, source.bom = p.random.IntN(2) == 0, p.random.IntN(2) == 0
		return "line ends and the byte order mark"
	case n < 82 && len(p.headers) == 4:
		p.headers = append(p.headers, &file{path: pick(p, "include/late.h", "src/late.h", "late.h")})
		return "a header appears"
	case n < 82:
		p.headers = p.headers[:4]
		return "a header goes"
	case n < 84:
		p.absolute, p.trim = p.random.IntN(2) == 0, p.random.IntN(3) == 0
		return "how paths are spelled"
	case n < 87:
		p.checkout = 1 - p.checkout
		return "the other checkout"
	case n < 92:
		source.head, source.body = []string{pick(p, `#include "base.h"`, `#include "own.h"`)}, []string{p.kernel(), p.hostFunction()}
		return "a fresh start"
	case n < 97 && len(source.body) > 2:
		i := p.random.IntN(len(source.body))
		source.body = slices.Delete(source.body, i, i+1)
		return "a piece goes"
	}
	return "nothing"
}

func (f *file) text() string {
	text := strings.Join(slices.Concat(f.head, f.body), "\n") + "\n"
	if f.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if f.bom {
		text = "\ufeff" + text
	}
	return text
}

func (p *project) arguments(source *file, checkout string) []string {
	dir := ""
	if p.absolute {
		dir = checkout + "/"
	}
	args := []string{"-c", dir + source.path, "-o", "out.o", "-I" + dir + "include", "-isystem", dir + "system", "-gencode=arch=compute_80,code=[sm_80,compute_80]"}
	if p.lean {
		args = append(args, "-D__CUDA_RUNTIME_H__", "-Xcompiler=-D__COMMON_FUNCTIONS_H__")
	}
	for _, flag := range optionalFlags {
		if p.flags[flag] {
			args = append(args, strings.Fields(flag)...)
		}
	}
	return args
}
