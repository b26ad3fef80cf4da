package call

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/inputs"
)

func TestAnEarlierEntryIsUsedUnlessItCouldBeWrong(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"program": "\x7fELF", "script": "#!/bin/sh\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const earlierNote = "\x00" // no stages, and no revision
	for _, test := range []struct {
		flags, compiler string
		used            bool
	}{
		{"-g -gencode arch=compute_80,code=sm_80 --compiler-options=-fPIC", "program", true},
		{"-Xcompiler --stack-usage", "program", false},
		{"-forward-unknown-to-host-compiler -mcpu=native+sve", "program", false},
		{"-O2", "script", false},
	} {
		c, err := New(&config.Config{}, "/cuda/bin/nvcc", strings.Fields("-c k.cu "+test.flags))
		if err != nil {
			t.Fatal(err)
		}
		entry := &cache.Entry{Note: earlierNote, Inputs: &inputs.Set{Files: []inputs.File{{Path: test.compiler, Program: true}}}}
		if _, used := c.Replay(entry, io.Discard, io.Discard); used != test.used {
			t.Errorf("%+v: used is %v", test, used)
		}
		entry.Note = Note(nil)
		if _, used := c.Replay(entry, io.Discard, io.Discard); !used {
			t.Errorf("%+v: a present entry was not used", test)
		}
	}
}
