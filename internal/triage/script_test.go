package triage

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

func TestScripts(t *testing.T) {
	scripttest.Run(t, "testdata", map[string]scripttest.Command{"lone-toolkit": loneToolkit})
}

// loneToolkit puts the real nvcc behind a script, so that triage spends no time on the toolkits installed beside it.
func loneToolkit(ts *testscript.TestScript, _ bool, _ []string) {
	dir := ts.MkAbs("toolkit/bin")
	ts.Check(os.MkdirAll(dir, 0o777))
	ts.Check(os.WriteFile(dir+"/nvcc", []byte("#!/bin/sh\nexec \"$CUDA_HOME/bin/nvcc\" \"$@\"\n"), 0o777))
	ts.Setenv("PATH", dir+string(os.PathListSeparator)+ts.Getenv("PATH"))
}
