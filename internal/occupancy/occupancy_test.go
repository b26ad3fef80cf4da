package occupancy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

func TestAgreesWithTheToolkitsCalculator(t *testing.T) {
	reference := filepath.Join(t.TempDir(), "reference")
	nvcc := filepath.Join(scripttest.Toolkit(t), "bin", "nvcc")
	if out, err := exec.Command(nvcc, "-cudart=none", "-cudadevrt=none", "-nodlink", "testdata/reference.cpp", "-o", reference).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var questions, answers []string
	for _, arch := range slices.Sorted(maps.Keys(Devices)) {
		d := Devices[arch]
		for range 3000 {
			launch := Launch{1 + random.Int64N(1100)>>random.IntN(4), random.Int64N(256) >> random.IntN(3), random.Int64N(240*kib) >> random.IntN(20), random.Int64N(17) >> random.IntN(4)}
			result, _ := Of(arch, launch)
			answers = append(answers, fmt.Sprint(result.Blocks, " ", result.Limit))
			questions = append(questions, fmt.Sprint(arch, launch.Threads, launch.Registers, launch.Shared, launch.Barriers, d.Threads, d.Shared, d.SharedPerBlock, d.RegistersPerBlock))
		}
	}
	cmd := exec.Command(reference)
	cmd.Stdin = strings.NewReader(strings.Join(questions, "\n"))
	out, err := cmd.Output()
	wanted := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(wanted) != len(questions) {
		t.Fatalf("%d answers: %v", len(wanted), err)
	}
	compared := 0
	for i, want := range wanted {
		if want == "unknown" { // an architecture that is newer than the toolkit
			continue
		}
		if compared++; answers[i] != want {
			t.Fatalf("%s: %s, want %s", questions[i], answers[i], want)
		}
	}
	if t.Logf("%d of %d launches compared", compared, len(wanted)); compared < len(wanted)/2 {
		t.Error("the toolkit knows too few of the architectures")
	}
}

func TestPercent(t *testing.T) {
	if got, ok := Of(86, Launch{Threads: 256, Registers: 64}); !ok || got != (Result{4, 66.7, "registers"}) {
		t.Errorf("%+v", got)
	}
	if _, ok := Of(990, Launch{Threads: 256}); ok {
		t.Error("a future architecture has an occupancy")
	}
}
