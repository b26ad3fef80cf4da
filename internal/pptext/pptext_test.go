package pptext

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const sample = `# 0 "a.cu"
# 0 "<command-line>"
# 1 "/usr/include/s.h" 1 3 4
int s;
# 0 "<command-line>" 2
# 1 "a.cu"


# 1 "h.h" 1
int h;
# 4 "a.cu" 2
#pragma nv_diag_suppress 177

int main() {}
# 1 "late.h" 1
int late;
# 8 "a.cu" 2
`

func places(text []byte) []string {
	var all []string
	for line := range Walk(text) {
		if !line.IsMarker && !line.IsBlank() {
			all = append(all, fmt.Sprintf("%s:%d:%v:%s", line.File, line.Number, line.System, line.Text))
		}
	}
	return all
}

func TestCanonicalKeepsEveryTokensPlace(t *testing.T) {
	text := Canonical([]byte(sample), Naming{Head: "neutral"})
	if got, want := places(text.Data), places([]byte(sample)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if body := string(text.Data[text.Body:]); !strings.HasPrefix(body, "# 6 \"a.cu\"\nint main") {
		t.Errorf("the body is %q", body)
	}
	if got := Paths([]byte(sample)); !slices.Equal(got, []string{"/usr/include/s.h", "h.h", "late.h"}) {
		t.Errorf("the paths are %q", got)
	}
}

func TestHeadsAreSharedAcrossNamesAndComments(t *testing.T) {
	other := strings.NewReplacer("a.cu", "b.cu", "\n\n\n# 1 \"h.h\"", "\n# 30 \"b.cu\"\n# 1 \"h.h\"", "# 4 ", "# 31 ").Replace(sample)
	a, b := Canonical([]byte(sample), Naming{Head: "neutral"}), Canonical([]byte(other), Naming{Head: "neutral"})
	if len(a.Cuts) != 2 || !slices.Equal(a.Cuts, b.Cuts) || !bytes.HasPrefix(b.Data, a.Data[:a.Cuts[1]]) {
		t.Errorf("the heads are\n%s\nand\n%s", a.Data, b.Data)
	}
	wrapped := strings.Replace(other, "# 1 \"h.h\" 1\nint h;\n", "# 1 \"b.cuh\" 1\n\n# 1 \"h.h\" 1\nint h;\n# 3 \"b.cuh\" 2\nint b;\n", 1)
	c := Canonical([]byte(wrapped), Naming{Head: "neutral"})
	if !bytes.HasPrefix(c.Data, a.Data[:a.Cuts[1]]) || !slices.Equal(places(c.Data), places([]byte(wrapped))) {
		t.Errorf("through a header of its own, the head is\n%s", c.Data)
	}
}

// nested writes random includes twice: plainly, and with includes that bring nothing and markers for blank lines.
func nested(random *rand.Rand, file, system string, depth int, plain, padded *strings.Builder) {
	both := io.MultiWriter(plain, padded)
	for number := 2; number < 12; number++ { // the line after the one that is written
		switch child := fmt.Sprint("h", random.Uint32()); random.IntN(8) {
		case 0, 1:
			inner := []string{system, " 3 4"}[random.IntN(2)]
			fmt.Fprintf(both, "# 1 %q 1%s\n", child, inner)
			if depth < 3 {
				nested(random, child, inner, depth+1, plain, padded)
			}
			fmt.Fprintf(both, "# %d %q 2%s\n", number, file, system)
		case 2, 3:
			plain.WriteString("\n")
			fmt.Fprintf(padded, "# 1 %q 1\n\n# %d %q 2%s\n", child, number, file, system)
		case 4:
			plain.WriteString(" \n")
			fmt.Fprintf(padded, "# %d %q%s\n", number, file, system)
		case 5:
			fmt.Fprintf(both, "R\"(\n\n)\" a\n# %d %q 3\nb\n# %[1]d %[2]q%[3]s\nc\n", number-1, file, system)
		default:
			fmt.Fprint(both, "x\n")
		}
	}
}

func TestAHeadFollowsFromItsTokensPlaces(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		var plain, padded strings.Builder
		nested(random, "h", "", 1, &plain, &padded)
		whole := func(head string) []byte {
			return []byte("# 1 \"a.cu\"\n# 1 \"h\" 1\n" + head + "# 2 \"a.cu\" 2\nbody\n")
		}
		a, b := Canonical(whole(plain.String()), Naming{}), Canonical(whole(padded.String()), Naming{})
		if !bytes.Equal(a.Data, b.Data) || Sum(a.Data, nil) != Sum(whole(plain.String()), nil) {
			t.Fatalf("%s\nbecomes\n%s\nand\n%s", &plain, a.Data, b.Data)
		}
	}
}

func TestAStubsNumberedParameterIsNoToken(t *testing.T) {
	stub := func(parameter, kernel string) Sums {
		return SumStub(fmt.Appendf(nil, "static void __nv_cudaEntityRegisterCallback( void **%s) { enter(%[1]s, %s); }\n", parameter, kernel), nil)
	}
	if a, b := stub("__T4", "k"), stub("__T25", "k"); a.Tokens != b.Tokens || a.Exact == b.Exact {
		t.Error("the parameter's name should count only as a place does")
	}
	if stub("__T4", "__T41").Tokens == stub("__T5", "__T51").Tokens {
		t.Error("another name has been taken for the parameter's")
	}
}

func TestSums(t *testing.T) {
	isLibrary := func(file string) bool { return file == "lib.h" }
	for _, c := range []struct {
		name, a, b    string
		tokens, exact bool
	}{
		{"a blank line", "# 1 \"a\"\nx\ny\n", "# 1 \"a\"\nx\n\ny\n", true, false},
		{"a marker for blank lines", "# 1 \"a\"\nx\n\ny\n", "# 1 \"a\"\nx\n# 3 \"a\"\ny\n", true, true},
		{"one line, or two", "# 1 \"a\"\nx\n# 1\ny\n", "# 1 \"a\"\nx\n# 2\ny\n", false, false},
		{"another name", "# 1 \"a\"\nx\n", "# 1 \"b\"\nx\n", true, false},
		{"a system header", "# 1 \"a\"\nx\n", "# 1 \"a\" 3\nx\n", false, false},
		{"a pinned file's line", "# 1 \"lib.h\"\nx\n", "# 2 \"lib.h\"\nx\n", false, false},
		{"a blank line in a raw string", "R\"(a\nb)\"\n", "R\"(a\n\nb)\"\n", false, false},
		{"a marker in a raw string", "u8R\"x(a\n# 1 \"a\"\n)x\"\n", "u8R\"x(a\n# 2 \"a\"\n)x\"\n", false, false},
		{"a raw string after a quote", "'\"' R\"(a\nb)\"\n", "'\"' R\"(a\n\nb)\"\n", false, false},
		{"a dead block", "#if 0\nx\n#if 1\n#endif\nz\n#endif\ny\n", "#if 0\nw\n#if 1\n#endif\nv\n#endif\ny\n", true, true},
		{"after a dead block's #else", "#if 0\n#else\nx\n#endif\n", "#if 0\n#else\ny\n#endif\n", false, false},
		{"#if 0 in a raw string", "R\"(\n#if 0\nx\n#endif\n)\"\n", "R\"(\n#if 0\ny\n#endif\n)\"\n", false, false},
	} {
		a, b := SumHost([]byte(c.a), isLibrary), SumHost([]byte(c.b), isLibrary)
		if (a.Tokens == b.Tokens) != c.tokens || (a.Exact == b.Exact) != c.exact {
			t.Errorf("%s: same tokens %v, same places %v", c.name, a.Tokens == b.Tokens, a.Exact == b.Exact)
		}
	}
}

func TestAnyChangedTokenChangesTheSums(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"x\n", "\n", "# 9 \"a\"\n", "# 1 \"h\" 1\n", "# 2 \"a\" 2\n", "R\"(x\n\n)\"\n", "\"x\"\n", "#pragma x\n"}
	for range 2000 {
		var text []byte
		for range 12 {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		from := random.IntN(len(text))
		if at := bytes.IndexByte(text[from:], 'x'); at >= 0 {
			changed := slices.Replace(slices.Clone(text), from+at, from+at+1, 'y')
			if Sum(text, nil).Tokens == Sum(changed, nil).Tokens {
				t.Fatalf("%q and %q have the same sum", text, changed)
			}
		}
	}
}

func TestFindAskers(t *testing.T) {
	const library = "# 1 \"lib\"\nstruct source_location { static source_location current(int l = __builtin_LINE()); };\n" +
		"void fail(int code, source_location at = source_location::current(), S s = {});\nvoid check(int c = g(fail(1)));\n"
	for text, want := range map[string]Reach{
		"# 1 \"a\"\nint current, source_location;\n":                                   Nowhere,
		"# 1 \"a\"\nint l = __builtin_LINE();\n":                                       Everywhere,
		library + "# 1 \"a\"\nint current;\n":                                          Libraries,
		library + "# 1 \"a\"\nauto l = source_location::current();\n":                  Everywhere,
		library + "# 1 \"a\"\nvoid f() { fail(1); }\n":                                 Everywhere,
		library + "# 1 \"a\"\nvoid f() { check(); }\n":                                 Everywhere,
		library + "void body() { fail(2); }\n# 1 \"a\"\nvoid f() { body(); }\n":        Libraries,
		library + "struct M { int l = __builtin_LINE(); };\n# 1 \"a\"\n":               Everywhere,
		library + "struct M { int l{__builtin_LINE()}; };\n# 1 \"a\"\nM m{};\n":        Everywhere,
		library + "void b(S s = {__builtin_LINE()});\n# 1 \"a\"\nvoid f() { b(); }\n":  Everywhere,
		library + "void b(S s = S{__builtin_LINE()});\n# 1 \"a\"\nvoid f() { b(); }\n": Everywhere,
		library + "struct F { void operator()(int l = __builtin_LINE()); };\n":         Everywhere,
	} {
		if got := FindAskers([]byte(text), func(file string) bool { return file == "lib" }).Reach; got != want {
			t.Errorf("%q reaches %d, want %d", strings.TrimPrefix(text, library), got, want)
		}
	}
}

func TestExternalFunctions(t *testing.T) {
	text := &Text{Data: []byte(`# 1 "a"
static int a() { return '}'; }
namespace { void b() {} }
namespace n { void c(int x)
{ if (x) {} } }
extern "C" { void d() {} }
struct S { void e() {} };
template <class T> void f() {}
inline void g() {}
auto h = []() {};
`)}
	if got := text.ExternalFunctions(); !slices.Equal(got, []string{"void c(int x)", "void d()"}) {
		t.Errorf("got %q", got)
	}
	if !text.HasUnnamedNamespace() || (&Text{Data: []byte("namespace n {} using namespace n;")}).HasUnnamedNamespace() {
		t.Error("an unnamed namespace is misjudged")
	}
}

func TestHoldsClock(t *testing.T) {
	for text, want := range map[string]bool{
		`"Jan  2 2027";`: true, `"08:05:59";`: true, `"Sat Jan  2 08:05:59 2027";`: true, `"\"Dec 31 1999\"";`: true, `"Jan and Feb";`: false, `"%H:%M:%S";`: false,
	} {
		if HoldsClock([]byte(text)) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("# 1 \"lib\"\nint f(int l = __builtin_LINE());\nR\"x(\n#if 0\n)x\"\n#if 0\n#endif\nnamespace {"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		text := Canonical(raw, Naming{Head: "neutral"})
		text.ExternalFunctions()
		text.HasUnnamedNamespace()
		Prefixes(text.Data, text.Cuts)
		Prefixes(raw, text.HostCuts(raw, strings.ToLower))
		FindAskers(raw, func(file string) bool { return file == "lib" })
		SumHost(raw, nil)
		Directives(raw)
		HoldsClock(raw)
		SumStub(Literals(raw), nil)
		var joined []byte
		for line := range Walk(raw) {
			joined = append(joined, line.Text...)
		}
		if !bytes.Equal(joined, raw) {
			t.Error("the lines do not add up to the text")
		}
		if path := string(raw); Unescape(Escape(path)) != path {
			t.Error("a path does not survive its escapes")
		}
	})
}

func TestHostCutsPassOverTheSupportForExtendedLambdas(t *testing.T) {
	text := &Text{Headers: []Header{{Path: "first.h", Part: 1}, {Path: "second.h", Part: 2}}}
	head := "# 1 \"neutral.cu\"\n# 1 \"first.h\"\nint a;\n# 1 \"" + lambdaSupport + "\"\nint b;\n"
	second := "# 1 \"second.h\"\nint c;\n"
	cuts := text.HostCuts([]byte(head+second+"# 3 \"k.cu\"\nint d;\n"), strings.ToLower)
	if want := []int{len(head), len(head + second)}; !slices.Equal(cuts, want) {
		t.Errorf("the cuts are %v, want %v", cuts, want)
	}
}
