package rtc_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

var kernels = map[string]string{
	"math": `extern "C" __global__ void k(float *p) {
		float x = *p;
		_Pragma("unroll") for (int i = 0; i < 8; i++) x = sinf(x) + powf(x, p[i]);
		*p = x;
	}`,
	"headers": `#include <cuda_fp16.h>
	#include <cooperative_groups.h>
	extern "C" __global__ void k(__half *p) { p[cooperative_groups::this_thread_block().thread_rank()] = __hadd(p[0], p[1]); }`,
}

// BenchmarkProcess times whole processes in turn, so that all meet the same noise, and reports medians.
func BenchmarkProcess(b *testing.B) {
	library, dir := find(b, scripttest.Toolkit(b)), b.TempDir()
	kernkiln, client := filepath.Join(scripttest.Programs(b), "kernkiln"), filepath.Join(dir, "client")
	if out, err := exec.Command("cc", "-std=gnu11", "testdata/programs/client.c", "-o", client, "-ldl").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	b.Setenv("LIBRARY", library)
	b.Setenv("KERNKILN_DIR", filepath.Join(dir, "cache"))
	include, source := filepath.Join(filepath.Dir(library), "../include"), filepath.Join(dir, "k.cu")
	args := []string{source, "-arch=sm_90", "-I" + include, "-I" + include + "/cccl"}
	command, dropIn := []string{kernkiln, "rtc", "-o", source + "bin"}, []string{kernkiln, "rtc", "--exec", "--", client}
	runs := []struct {
		name    string
		edit    bool
		command []string
	}{
		{"direct", true, []string{client}},
		{"rtc-miss", true, command}, {"rtc-hit", false, command},
		{"exec-miss", true, dropIn}, {"exec-hit", false, dropIn},
	}
	for name, text := range kernels {
		b.Run(name, func(b *testing.B) {
			times := map[string][]time.Duration{}
			for b.Loop() {
				for _, run := range runs {
					if run.edit {
						if err := os.WriteFile(source, fmt.Appendf(nil, "%s // %s", text, time.Now()), 0o600); err != nil {
							b.Fatal(err)
						}
					}
					began := time.Now()
					if out, err := exec.Command(run.command[0], slices.Concat(run.command[1:], args)...).CombinedOutput(); err != nil {
						b.Fatalf("%v\n%s", err, out)
					}
					times[run.name] = append(times[run.name], time.Since(began))
				}
			}
			for name, all := range times {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2].Seconds()*1000, name+"-ms")
			}
		})
	}
}
