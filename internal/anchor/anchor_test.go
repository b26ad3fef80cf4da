package anchor

import (
	"math/rand/v2"
	"strings"
	"testing"
)

var checkout = NewSet(Anchor{Root, "/src"}, Anchor{Cwd, "/src/build"}, Anchor{Toolkit, "/"})

func TestCollapseTakesOnlyWholePaths(t *testing.T) {
	for text, want := range map[string]string{
		"/src/a.cu":                   Root + "/a.cu",
		"-I/src/build/gen":            "-I" + Cwd + "/gen",
		"/src/build2":                 Root + "/build2",
		`-DDIR="/src"`:                `-DDIR="` + Root + `"`,
		"/src:/src/lib":               Root + ":" + Root + "/lib",
		"\x1b[01m/src/a.cu(3): error": "\x1b[01m" + Root + "/a.cu(3): error",
		"/src2 /usr/src -I/usr/src":   "/src2 /usr/src -I/usr/src",
		"x/src /src.bak":              "x/src /src.bak",
	} {
		if got := checkout.Collapse(text); got != want {
			t.Errorf("Collapse(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCheckoutsCollapseAlike(t *testing.T) {
	other := NewSet(Anchor{Root, "/home/a b/p"}, Anchor{Cwd, "/home/a b/p/build"})
	pieces := []string{" -I" + Root + "/include", " " + Cwd + "/k.o", ` "` + Root + `"`, " -O2", " /usr/src/x", "\n"}
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var text string
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		for _, set := range []Set{checkout, other} {
			if got := set.Collapse(set.Expand(text)); got != text {
				t.Fatalf("%q came back as %q", text, got)
			}
		}
	}
}

func FuzzExpandUndoesCollapse(f *testing.F) {
	f.Add("-I/src/x /src/build:/src", "/src", "/src/build")
	f.Add("/a/a/a /a", "/a", "/a/a")
	f.Fuzz(func(t *testing.T, text, root, cwd string) {
		if strings.Contains(text+root+cwd, "\x00") {
			t.Skip()
		}
		set := NewSet(Anchor{Root, "/" + root}, Anchor{Cwd, "/" + cwd})
		if got := set.Expand(set.Collapse(text)); got != text {
			t.Fatalf("%q came back as %q", text, got)
		}
	})
}
