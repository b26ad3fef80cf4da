package report

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkLibrary reports on the first path in KERNKILN_TEST_LIBRARIES, such as that of libcublas.
func BenchmarkLibrary(b *testing.B) {
	paths := filepath.SplitList(os.Getenv("KERNKILN_TEST_LIBRARIES"))
	if len(paths) == 0 {
		b.Skip("KERNKILN_TEST_LIBRARIES lists no library")
	}
	r, err := Read(b.Context(), paths[:1], nil)
	if err != nil {
		b.Fatal(err)
	}
	for name, step := range map[string]func() error{
		"read":  func() error { _, err := Read(b.Context(), paths[:1], nil); return err },
		"sort":  func() error { return r.Sort("name") },
		"json":  func() error { return r.WriteJSON(io.Discard) },
		"table": func() error { return r.WriteTable(io.Discard, 0) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
