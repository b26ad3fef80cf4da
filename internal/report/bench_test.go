package report

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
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
	var saved bytes.Buffer
	if err := r.WriteJSON(&saved); err != nil {
		b.Fatal(err)
	}
	for name, step := range map[string]func() error{
		"read":  func() error { _, err := Read(b.Context(), paths[:1], nil); return err },
		"saved": func() error { _, err := ReadJSON(bytes.NewReader(saved.Bytes())); return err },
		"sort":  func() error { order, err := ParseOrder("registers"); r.SortBy(order); return err },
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

// BenchmarkPtxasLog reads the log of 50,000 compiles of one kernel each.
func BenchmarkPtxasLog(b *testing.B) {
	log := strings.Repeat("nvcc "+strings.Repeat("-I/home/project/include ", 40)+`-c a.cu
ptxas info    : Compiling entry function '_Z1kPi' for 'sm_90'
ptxas info    : Function properties for _Z1kPi
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 8 registers, used 0 barriers
`, 50000)
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		if usages, err := ReadPtxas(strings.NewReader(log)); len(usages) != 50000 {
			b.Fatal(len(usages), err)
		}
	}
}
