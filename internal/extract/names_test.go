package extract

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/fatbin"
)

func TestStem(t *testing.T) {
	for untrusted, want := range map[string]string{
		"lib/libfoo.so.1.2": "libfoo", `C:\obj\Blur.cu.obj`: "Blur", "../..": "_", "": "_", "nul.o": "nul_", "-rf x.o": "rf_x", "größe.o": "größe",
	} {
		if got := stem(untrusted); got != want {
			t.Errorf("%q: %q, want %q", untrusted, got, want)
		}
	}
}

func FuzzNames(f *testing.F) {
	f.Add("../../a.o", `..\A.o`, "/etc/a.cu")
	f.Add("", "", "a.1")
	f.Fuzz(func(t *testing.T, first, second, source string) {
		var items []item
		for i, member := range []string{first, first, second, ""} {
			items = append(items, item{image: &fatbin.Image{Kind: fatbin.KindPTX, Member: member, Source: source, Fatbin: i / 2}, input: "a.so"})
		}
		nameItems(items)
		seen := map[string]bool{}
		for _, it := range items {
			if !filepath.IsLocal(it.name) || strings.ContainsAny(it.name, "/\\:\x00\n") || len(it.name) > 200 || seen[strings.ToLower(it.name)] {
				t.Errorf("%q", it.name)
			}
			seen[strings.ToLower(it.name)] = true
		}
	})
}
