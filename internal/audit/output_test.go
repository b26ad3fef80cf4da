package audit

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

func TestWhatIsComparedOfOpaqueOutputs(t *testing.T) {
	dir := t.TempDir()
	script := exec.Command("sh", "-ec", `
		echo '__global__ void k() {}' > k.cu
		"$0" -fatbin -gencode arch=compute_80,code=lto_80 k.cu -o lto
		"$0" -optix-ir k.cu -o optix
		LC_ALL=C sed s/-ftz=0/-ftz=1/ lto > flushing
		: > empty`, filepath.Join(scripttest.Toolkit(t), "bin", "nvcc"))
	script.Dir = dir
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	describe := func(name string) []part {
		parts, err := accidents{}.describeOutput(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return parts
	}
	for pair, want := range map[[2]string]string{
		{"lto", "lto"}: "", {"optix", "optix"}: "",
		{"lto", "flushing"}: "the options of the sm_80 lto", {"optix", "empty"}: "its first bytes",
	} {
		if got, _, _ := strings.Cut(firstDifference(describe(pair[0]), describe(pair[1])), ":"); got != want {
			t.Errorf("%s differ in %q, want %q", pair, got, want)
		}
	}
}
