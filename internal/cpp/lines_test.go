package cpp

import (
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// fragments each hold a #define, as a directive or only in appearance. N becomes a number.
var fragments = []string{
	"#define SEEN_N\n", "  #  define SEEN_N 1\r\n", "/* a\n*/ #define SEEN_N\n", "#/**/define/**/SEEN_N\n", "%:define SEEN_N\n",
	"#def\\\nine SEEN_N\n", "\\\n#define SEEN_N\n", "#define SEEN_N \"/*\"\n", "#define SEEN_N '\"' // \"\n", "\f#define SEEN_N\n",
	"/*\n#define SEEN_N\n*/\n", "// \\\n#define SEEN_N\n", "// \\ \r\n#define SEEN_N\n", "x; #define SEEN_N\n", "x \\\n#define SEEN_N\n",
	"R\"a(\n)\"\n#define SEEN_N\n)a\"\n", "u8R\"(\n#define SEEN_N\n)\"\n", "\"\\\n#define SEEN_N\"\n", "x /*\n*/ #define SEEN_N\n",
	"0xa'b'c /*\n#define SEEN_N\n*/\n", "case'\"': /*\n#define SEEN_N\n*/\n", "1'000 /*\n#define SEEN_N\n*/\n", "'/*'\n#define SEEN_N\n", "FOR\"(\"\n#define SEEN_N\n", "\"\\\"/*\"\n#define SEEN_N\n", "/*/\n#define SEEN_N\n*/\n",
	"#pragma don't /*\n#define SEEN_N\n", "\n\n", "// \\\n\n#define SEEN_N\n",
}

func TestDirectivesAreThoseOfTheCompiler(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	text := BOM
	for i := range 2000 {
		text += strings.Replace(fragments[random.IntN(len(fragments))], "SEEN_N", "SEEN_"+strconv.Itoa(i), 1)
	}
	cmd := exec.Command("c++", "-std=c++17", "-w", "-E", "-dM", "-x", "c++", "-")
	cmd.Stdin = strings.NewReader(text)
	listed, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`SEEN_\d+`).FindAllString(string(listed), -1)
	var got []string
	for line := range Directives([]byte(text)) {
		if name, _, _ := SplitDefinition(line.Rest); line.Name == "define" {
			got = append(got, name)
		}
	}
	slices.Sort(got)
	if slices.Sort(want); len(want) < 500 || !slices.Equal(got, want) {
		t.Fatalf("found %d definitions where the compiler finds %d", len(got), len(want))
	}
}

func FuzzLines(f *testing.F) {
	for _, fragment := range fragments {
		f.Add([]byte(fragment))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		end := 0
		for line := range Lines(text) {
			if line.Start < end || line.End <= line.Start || line.End > len(text) || line.End < len(text) && text[line.End-1] != '\n' {
				t.Fatalf("after %d comes %+v", end, line)
			}
			end = line.End
			SplitDefinition(line.Rest)
		}
	})
}
