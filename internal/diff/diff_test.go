package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/report"
)

func kernel(name, file string, registers int64) *report.Kernel {
	return &report.Kernel{Name: name, File: file, Arch: fatbin.Arch{Number: 90}, Registers: registers}
}

func TestKernelsOfOneNamePairByFile(t *testing.T) {
	d := Compare(
		&report.Report{Kernels: []*report.Kernel{kernel("k", "old/a.o", 10), kernel("k", "old/b.o", 20), kernel("moved", "old/a.o", 8), kernel("gone", "old/a.o", 8)}},
		&report.Report{Kernels: []*report.Kernel{kernel("k", "new/c.o", 30), kernel("k", "new/b.o", 20), kernel("k", "new/a.o", 10), kernel("moved", "new/c.o", 9)}},
	)
	if got := d.summary(); got != "Kernels: 1 worse, 1 added, 1 removed, 2 unchanged." || d.Changes[0].New.Name != "moved" || d.Changes[1].New.File != "new/c.o" {
		t.Error(got)
	}
}

func TestMarkdownFitsACommentAndKeepsNamesAsText(t *testing.T) {
	after := &report.Report{Kernels: []*report.Kernel{kernel("a` | @b\n", "", 1)}}
	for i := range 5000 {
		after.Kernels = append(after.Kernels, kernel(fmt.Sprint("k", i), "", 1))
	}
	var out strings.Builder
	if err := Compare(&report.Report{}, after).WriteMarkdown(&out); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); len(text) > 65536 || !strings.Contains(text, "| `a' \\| @b\ufffd` |") || !strings.HasSuffix(text, "more rows do not fit in a comment.\n") {
		t.Errorf("%d bytes: %.300s", len(text), text)
	}
}
