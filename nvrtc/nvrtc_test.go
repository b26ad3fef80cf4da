package nvrtc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kernkiln/kernkiln/internal/scripttest"
	"github.com/kernkiln/kernkiln/nvrtc"
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "nvrtc-test")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	os.Setenv("KERNKILN_DIR", dir)
	m.Run()
}

func open(t testing.TB, config nvrtc.Config) *nvrtc.Compiler {
	config.CacheDir = t.TempDir()
	compiler, err := nvrtc.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { compiler.Close() })
	return compiler
}

func compile(t testing.TB, compiler *nvrtc.Compiler, program nvrtc.Program) *nvrtc.Result {
	t.Helper()
	result, err := compiler.Compile(t.Context(), program)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func storing(value any) string {
	return fmt.Sprintf(`extern "C" __global__ void k(int *p) { *p = %v; }`, value)
}

// The list KERNKILN_TEST_NVRTC names more libraries or toolkits to try.
func TestEverySpellingGivesTheRegisterCount(t *testing.T) {
	for _, library := range append(filepath.SplitList(os.Getenv("KERNKILN_TEST_NVRTC")), scripttest.Toolkit(t)) {
		compiler := open(t, nvrtc.Config{Library: library})
		for _, spelling := range [][]string{
			{"--ptxas-options=-v"}, {"--ptxas-options", "-v"}, {"-Xptxas -v"}, {"-Xptxas=-v,-warn-spills"}, {"--resource-usage"},
		} {
			result := compile(t, compiler, nvrtc.Program{Source: storing(1), Options: append(spelling, "-arch=sm_75"), Report: true})
			if want := fmt.Sprintf("Used %d registers", result.Report.Kernels[0].Registers); !strings.Contains(result.Log, want) {
				t.Errorf("%s with %q: no %q in %q", library, spelling, want, result.Log)
			}
		}
	}
}

func TestSpillsAreKnownWithoutAskingPtxas(t *testing.T) {
	program := nvrtc.Program{Options: []string{"-arch=sm_75", "-Xptxas=--maxrregcount=24"}, Report: true, Source: `
		extern "C" __global__ void k(volatile float *p) {
			float held[64];
			_Pragma("unroll") for (int i = 0; i < 64; i++) held[i] = p[i];
			_Pragma("unroll") for (int i = 0; i < 64; i++) p[i] = held[63 - i];
		}`}
	for _, library := range append(filepath.SplitList(os.Getenv("KERNKILN_TEST_NVRTC")), scripttest.Toolkit(t)) {
		result := compile(t, open(t, nvrtc.Config{Library: library}), program)
		if spills := result.Report.Kernels[0].SpillStores; spills == nil || *spills == 0 || strings.Contains(result.Log, "spill") {
			t.Errorf("%s: spills are %v, and the log is %q", library, spills, result.Log)
		}
	}
}

func TestAHeaderWrittenJustBeforeIsSeenAndThenCached(t *testing.T) {
	compiler, dir := open(t, nvrtc.Config{}), t.TempDir()
	program := nvrtc.Program{Source: "#include <value.h>\n" + storing("VALUE"), Options: []string{"-I", dir}}
	for value := 500; value < 504; value++ {
		if err := os.WriteFile(filepath.Join(dir, "value.h"), fmt.Appendf(nil, "#define VALUE %d\n", value), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, cached := range []bool{false, true} {
			if result := compile(t, compiler, program); result.Cached != cached || !strings.Contains(string(result.PTX), fmt.Sprint(value, ";")) {
				t.Fatalf("for %d, cached is %v and the PTX is:\n%s", value, result.Cached, result.PTX)
			}
		}
	}
}

func TestConcurrentCompilesGetTheirOwnResults(t *testing.T) {
	compiler := open(t, nvrtc.Config{Jobs: 3})
	var group sync.WaitGroup
	for i := range 24 {
		group.Go(func() {
			value := 600 + i%8
			result, err := compiler.Compile(t.Context(), nvrtc.Program{Source: storing(value)})
			if err != nil || !strings.Contains(string(result.PTX), fmt.Sprint(value, ";")) {
				t.Errorf("for %d: %v", value, err)
			}
		})
	}
	group.Wait()
}

const endless = `
#define TWICE(x) x + x
#define A(x) TWICE(TWICE(TWICE(TWICE(x))))
#define B(x) A(A(A(A(x))))
#if B(B(B(1)))
#endif`

func TestTheCompilerOutlivesACancellationAndACrash(t *testing.T) {
	compiler := open(t, nvrtc.Config{Jobs: 1})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := compiler.Compile(ctx, nvrtc.Program{Source: endless}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an endless compile gave %v", err)
	}
	_, err := compiler.Compile(t.Context(), nvrtc.Program{
		Source: "int x = " + strings.Repeat("(", 300_000), Options: []string{"--modify-stack-limit=false"},
	})
	if crash, ok := errors.AsType[*nvrtc.CrashError](err); !ok || !strings.Contains(crash.Reason, "died of SIGSEGV") {
		t.Errorf("an overflow of the stack gave %v", err)
	}
	compile(t, compiler, nvrtc.Program{Source: storing(1)})
	compiler.Close()
	if _, err := compiler.Compile(t.Context(), nvrtc.Program{Source: storing(1)}); !errors.Is(err, nvrtc.ErrClosed) {
		t.Errorf("a closed compiler gave %v", err)
	}
}

func TestDeepTemplatesHaveTheStackThatTheyNeed(t *testing.T) {
	source := `template <int N> struct Sum { static const int value = Sum<N - 1>::value + 1; };
		template <> struct Sum<0> { static const int value = 0; };` + storing("Sum<4000>::value")
	result := compile(t, open(t, nvrtc.Config{}), nvrtc.Program{Source: source, Options: []string{"-ftemplate-depth=5000"}})
	if !strings.Contains(string(result.PTX), "4000;") {
		t.Errorf("the PTX is:\n%s", result.PTX)
	}
}

func BenchmarkHit(b *testing.B) {
	compiler := open(b, nvrtc.Config{})
	program := nvrtc.Program{Source: "#include <cuda_fp16.h>\n#include <cooperative_groups.h>\n" + storing(1), Options: []string{"-arch=sm_90"}}
	compile(b, compiler, program)
	for b.Loop() {
		if !compile(b, compiler, program).Cached {
			b.Fatal("a miss")
		}
	}
}
