//go:build linux

package inputs

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kernkiln/kernkiln/internal/wire"
)

var marker = regexp.MustCompile(`(?m)^# 1 "([^<].*)"`)

// Files come, go and change at random. Whenever a record still holds, the real preprocessor must agree.
func TestARecordHoldsOnlyWhileTheTextDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 5))
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	write := func(path, text string) {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	write("src/main.c", "#include \"a.h\"\n#include <sub/b.h>\n#define NAME \"c.h\"\n#include NAME\n#if __has_include(\"d.h\")\nd\n#endif\n")
	for _, name := range []string{"a.h", "sub/b.h", "c.h", "e.h"} {
		write("last/"+name, "")
	}
	search := SearchPath{Quote: []string{"quote"}, Angle: []string{"one", "two", "last"}}
	preprocess := func() string {
		text, err := exec.Command("cc", "-E", "-nostdinc", "-iquote", "quote", "-Ione", "-Itwo", "-Ilast", "src/main.c").Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var set *Set
	var recorded string
	held := 0
	for step := range 150 {
		dir, name := pick("src", "quote", "one", "two"), pick("a.h", "sub/b.h", "c.h", "d.h", "e.h", "sub/e.h", "unused.h")
		switch text := fmt.Sprintf("v%03d\n", step); random.IntN(8) {
		case 0, 1, 2:
			os.Remove(dir + "/" + name)
		case 3:
			if dir != "src" {
				os.RemoveAll(dir)
			}
		default:
			if !strings.HasSuffix(name, "e.h") {
				text += pick("", "#include \"e.h\"\n", "#include <e.h>\n", "#include_next <e.h>\n")
			}
			write(dir+"/"+name, text)
		}
		text := preprocess()
		if set != nil {
			if holds, _ := new(World).Holds(set); holds && text != recorded {
				t.Fatalf("step %d, after %s/%s: the record holds for\n%s\nbut the text is\n%s", step, dir, name, recorded, text)
			} else if holds {
				held++
				continue
			}
		}
		time.Sleep(12 * time.Millisecond) // a file as new as the work is not trusted
		var files []string
		for _, match := range marker.FindAllStringSubmatch(text, -1) {
			files = append(files, match[1])
		}
		recorder := new(World).Record(Now())
		recorder.Includes(Preprocessed{Path: search, Files: files})
		made, err := recorder.Set()
		if err != nil {
			t.Fatal(err)
		}
		var w wire.Writer
		made.Encode(&w)
		set, recorded = Decode(wire.NewReader(w.Data)), text
	}
	if held < 50 {
		t.Fatalf("records held only %d times", held)
	}
}

func FuzzScan(f *testing.F) {
	for _, text := range []string{"#include <a>", "#define H(x) __has_include(x)\n#if H(\"b\")", "#include M", "#pragma once\r\n#embed \"c\"", "#if f(<"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		// Nothing that follows an include can hide it.
		source := Scan(append([]byte("#include <first.h>\n"), text...))
		if len(source.Lookups) == 0 || source.Lookups[0].Name != "first.h" || slices.ContainsFunc(source.Lookups, func(l Lookup) bool { return l.Name == "" }) {
			t.Fatalf("got %+v", source.Lookups)
		}
	})
}
