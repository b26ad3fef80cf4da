package nvrtc_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kernkiln/kernkiln/nvrtc"
)

func Example() {
	ctx := context.Background()
	compiler, err := nvrtc.Open(ctx, nvrtc.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer compiler.Close()

	result, err := compiler.Compile(ctx, nvrtc.Program{
		Name: "scale.cu",
		Source: `#include "factor.h"
			template <class T> __global__ void scale(T *p) { p[threadIdx.x] *= FACTOR; }`,
		Headers:         map[string]string{"factor.h": "#define FACTOR 3"},
		Options:         []string{"-arch=sm_80"},
		NameExpressions: []string{"scale<float>"},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Give result.Cubin to cuModuleLoadData, and this name to cuModuleGetFunction.
	fmt.Println(result.LoweredNames["scale<float>"], "in an", string(result.Cubin[1:4]), "file")
	// Output: _Z5scaleIfEvPT_ in an ELF file
}

func ExampleCompiler_Compile_report() {
	ctx := context.Background()
	compiler, err := nvrtc.Open(ctx, nvrtc.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer compiler.Close()

	result, err := compiler.Compile(ctx, nvrtc.Program{
		Source: `__global__ void reverse(int *p) {
			__shared__ int tile[64];
			tile[threadIdx.x] = p[threadIdx.x];
			__syncthreads();
			p[threadIdx.x] = tile[63 - threadIdx.x];
		}`,
		Options: []string{"-arch=compute_80"},
		Report:  true,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, kernel := range result.Report.Kernels {
		fmt.Println(kernel.Name, "on", kernel.Arch, "has", kernel.Smem, "bytes of shared memory")
	}
	// Output: reverse(int*) on sm_80 has 256 bytes of shared memory
}

func ExampleCompiler_Translate() {
	ctx := context.Background()
	compiler, err := nvrtc.Open(ctx, nvrtc.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer compiler.Close()

	options, notes, err := compiler.Translate(ctx, []string{"-O3", "--ptxas-options=-v", "-gencode", "arch=compute_80,code=sm_80"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(options)
	fmt.Println(notes[0])
	// Output:
	// [-Xptxas -v --gpu-architecture=sm_80]
	// dropped -O3: it applies to host code, and NVRTC compiles none
}

func ExampleCompileError() {
	ctx := context.Background()
	compiler, err := nvrtc.Open(ctx, nvrtc.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer compiler.Close()

	_, err = compiler.Compile(ctx, nvrtc.Program{Source: "#error no kernel yet"})
	if refused, ok := errors.AsType[*nvrtc.CompileError](err); ok {
		fmt.Println("nvrtcResult", refused.Code) // refused.Log has the diagnostics
	}
	// Output: nvrtcResult 6
}
