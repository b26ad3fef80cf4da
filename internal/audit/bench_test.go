package audit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

// BenchmarkDescribe reads objects of tiny kernels whose names all hold a module id.
func BenchmarkDescribe(b *testing.B) {
	const id = "_0123abcd_4_k_cu_0123abcd"
	for _, kernels := range []int{500, 5000} {
		ptx, source := []byte(".version 8.0\n.target sm_80\n.address_size 64\n"), filepath.Join(b.TempDir(), "k.ptx")
		for i := range kernels {
			ptx = fmt.Appendf(ptx, ".visible .entry _ZN36_GLOBAL__N_%s5k%04dEv() {\nret;\n}\n", id, i)
		}
		if err := os.WriteFile(source, ptx, 0o600); err != nil {
			b.Fatal(err)
		}
		nvcc := exec.Command(filepath.Join(scripttest.Toolkit(b), "bin", "nvcc"), "-dc", "-arch=sm_80", source, "-o", source+".o")
		if out, err := nvcc.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
		b.Run(fmt.Sprint(kernels, " kernels"), func(b *testing.B) {
			for b.Loop() {
				if _, err := (accidents{ids: []string{id}}).describeOutput(source + ".o"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
