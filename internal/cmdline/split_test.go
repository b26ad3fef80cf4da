package cmdline

import (
	"math/rand/v2"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestSplitWindows(t *testing.T) {
	for line, want := range map[string]Split{
		`-I"C:\My Work\inc" x64\a.cu`:    {Words: []string{`-IC:\My Work\inc`, `x64\a.cu`}},
		`code=\"sm_80,compute_80\" ""`:   {Words: []string{`code="sm_80,compute_80"`, ""}},
		`"D:\out\\" \\server\share`:      {Words: []string{`D:\out\`, `\\server\share`}},
		`-DA=\\\"x "say ""hi"" twice"`:   {Words: []string{`-DA=\"x`, `say "hi" twice`}},
		`"a & b" c.cu 2>errors && other`: {Words: []string{"a & b", "c.cu"}, Rest: ">errors && other"},
		`-I"C:\inc\" a.cu`:               {Words: []string{`-IC:\inc" a.cu`}, Unclosed: true},
	} {
		if got := SplitWindows(line); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, want %#v", line, got, want)
		}
	}
}

func TestSplitPOSIX(t *testing.T) {
	for line, want := range map[string]Split{
		"$(pkg-config --cflags $(x)) `a b` $HOME/x": {Words: []string{"$(pkg-config --cflags $(x))", "`a b`", "$HOME/x"}},
		`a#b.cu 2>&1 | tee log`:                     {Words: []string{"a#b.cu"}, Rest: ">&1 | tee log"},
		`-t 2 # comment`:                            {Words: []string{"-t", "2"}, Rest: "# comment"},
		`a.cu '-DX=cut sho`:                         {Words: []string{"a.cu", "-DX=cut sho"}, Unclosed: true},
	} {
		if got := SplitPOSIX(line); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, want %#v", line, got, want)
		}
	}
}

func TestSplitPOSIXAgreesWithTheShell(t *testing.T) {
	pieces := []string{"a", "-D", "=", " ", "\t", `\ `, `\\`, `\"`, `\'`, `\a`, `''`, `'b "c\'`, `"d 'e"`, `"\"\\\n\$"`, `"&;"`, "é"}
	random := rand.New(rand.NewPCG(1, 2))
	var line strings.Builder
	for range 3000 {
		line.WriteString(pieces[random.IntN(len(pieces))])
	}
	out, err := exec.Command("sh", "-c", `printf '%s\n' `+line.String()).Output()
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	if got := SplitPOSIX(line.String()).Words; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(`-I"C:\a b\\" \"x "" $(a (b)) 'c' 2>d`)
	f.Fuzz(func(t *testing.T, line string) {
		for _, split := range []Split{SplitWindows(line), SplitPOSIX(line)} {
			if !strings.HasSuffix(line, split.Rest) || len(strings.Join(split.Words, " "))+len(split.Rest) > len(line) {
				t.Errorf("%q gave %#v", line, split)
			}
		}
	})
}
