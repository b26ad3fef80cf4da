package reduce

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestSubsetFindsExactlyWhatIsNeeded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		items := random.Perm(random.IntN(40))
		needed := slices.DeleteFunc(slices.Clone(items), func(int) bool { return random.IntN(8) > 0 })
		search := Search[[]int]{Jobs: 1 + random.IntN(4), Test: func(_ context.Context, kept []int) bool {
			return !slices.ContainsFunc(needed, func(item int) bool { return !slices.Contains(kept, item) })
		}}
		if got := Subset(t.Context(), search, items, func(int) bool { return true }); !slices.Equal(got, needed) {
			t.Fatalf("of %v kept %v, want %v", items, got, needed)
		}
	}
}

func matching(pattern string, jobs int, trials *atomic.Int64) Search[string] {
	wanted := regexp.MustCompile(pattern)
	return Search[string]{Jobs: jobs, Test: func(_ context.Context, text string) bool {
		trials.Add(1)
		return wanted.MatchString(text)
	}}
}

func TestSource(t *testing.T) {
	for _, test := range []struct{ name, text, keep, want string }{
		{"namespaces", "namespace a { namespace b {\nint x;\nint y;\n} }\nint z = a::b::y;", `(?s)int y;.*z = .*y;`, "int y;\nint z = y;\n"},
		{"control flow", "void f() { for (;;) { if (a) { b(); } else if (c) { bug(); } } }", `f\(\).*bug\(\);`, "void f() { bug(); }\n"},
		{"parameters", "void f(int a, int b, int c) {}\nvoid g() { f<<<1, 1>>>(1, 2, 3); }", `(?s)f\([^)]*int b.*>\(`, "void f(int b) {}\nvoid g() { f<<<1, 1>>>(2); }\n"},
		{"expressions", "int x = (a + 1) * g(2, bug) - 3;", `x = .*bug`, "int x = bug;\n"},
		{"members", "struct A : B, C {\npublic:\n  A() : m{1}, n{2} {}\n  int bug;\n} a;", `int bug`, "struct A {\n  int bug;\n} a;\n"},
		{"initializers", "int t[] = {1, 2, 77, 4};", `\{.*77`, "int t[] = {77};\n"},
		{"conditionals", "#if A\nint a;\n#elif B\nint bug;\n#else\nint c;\n#endif\n", `bug`, "int bug;\n"},
		{"braces split by #if", "#if A\nvoid f() {\n#else\nvoid g() {\n#endif\nbug(); }\n", `(?s)g\(.*bug`, "void g() {\n  bug(); }\n"},
		{"asm stays whole", `void f() { asm("a %[x]" : [x] "=r"(p[1]) : "r"(2), "r"(3)); }`, `asm`, "void f() { asm(\"a %[x]\" : [x] \"=r\"(p[1]) : \"r\"(2), \"r\"(3)); }\n"},
		{"literals", "\ufeffint a;\r\nauto s = R\"(;}\n  // x)\"; // y\r\n", `x\)`, "auto s = R\"(;}\n  // x)\";\n"},
		{"a comment that matters", "int a;\nint b; // bug\n", `// bug`, " // bug\n"},
	} {
		for _, jobs := range []int{1, 3} {
			if got := Source(t.Context(), matching(test.keep, jobs, new(atomic.Int64)), test.text, 0); got != test.want {
				t.Errorf("%s, %d jobs: got %q, want %q", test.name, jobs, got, test.want)
			}
		}
	}
}

// library has functions that each call the one before, in chains of ten. The fault is in the middle.
func library(functions int) string {
	var text strings.Builder
	for i := range functions {
		fmt.Fprintf(&text, "inline int f%d(int x) { return f%d(x) * 2; }\n", i, max(i-1, i/10*10))
		if i == functions/2 {
			fmt.Fprintf(&text, "int g() { return bug + f%d(1); }\n", i)
		}
	}
	return text.String()
}

func TestTrialsGrowWithTheLogarithm(t *testing.T) {
	for line, most := range map[int]int64{0: 60, 2502: 30} {
		var trials atomic.Int64
		got := Source(t.Context(), matching("bug", 1, &trials), library(5000), line)
		if got != "int g() { return bug; }\n" || trials.Load() > most {
			t.Errorf("blaming line %d: %d trials gave %q", line, trials.Load(), got)
		}
	}
}

func BenchmarkSource(b *testing.B) {
	text := library(30000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Source(b.Context(), matching("bug", 1, new(atomic.Int64)), text, 0)
	}
}

func FuzzSource(f *testing.F) {
	f.Add("template <class T> struct A { int f(T t = {}) const { do { return t ? 1 : -(2); } while (0); } };\n#if X\n#endif", uint64(1))
	f.Add("else ; do try { ( ] } = ; enum { , } #define\n'\\", uint64(2))
	f.Add(strings.Repeat("{(", 600)+strings.Repeat(")}", 600), uint64(3))
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		random, last, left := rand.New(rand.NewPCG(seed, 0)), text, 200
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		got := Source(ctx, Search[string]{Test: func(_ context.Context, candidate string) bool {
			if left--; left < 0 {
				cancel()
			}
			if random.IntN(12) > 0 {
				return false
			}
			last = candidate
			return true
		}}, text, int(seed%3))
		if got != last {
			t.Errorf("got %q, but the last text to pass was %q", got, last)
		}
	})
}
