// Package report turns CUDA binaries into the figures of their kernels, and writes those out.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/occupancy"
)

// Report is the kernels of some binaries, and the size of the images that hold them.
type Report struct {
	Kernels []*Kernel `json:"kernels"`
	Images  []Images  `json:"images"`
}

// Kernel is one kernel for one architecture. Sizes are in bytes, and a nil figure is unknown.
type Kernel struct {
	Name    string      `json:"name"`
	Mangled string      `json:"mangled"`
	Arch    fatbin.Arch `json:"arch"`
	// File is a path, or ARCHIVE(MEMBER).
	File        string `json:"file"`
	Registers   int64  `json:"registers"`
	Stack       *int64 `json:"stack"`
	Frame       int64  `json:"frame"`
	SpillStores *int64 `json:"spill_stores"`
	SpillLoads  *int64 `json:"spill_loads"`
	// Shared is as cuobjdump counts it, and Smem what the kernel declares; see fatbin.Kernel.
	Shared int64 `json:"shared"`
	Smem   int64 `json:"smem"`
	// Constant is bank 0, ConstantLiterals the kernel's other banks,
	// and ConstantModule the __constant__ variables of its module.
	Constant         int64 `json:"constant"`
	ConstantLiterals int64 `json:"constant_literals"`
	ConstantModule   int64 `json:"constant_module"`
	Local            int64 `json:"local"`
	CodeBytes        int64 `json:"code_bytes"`
	Barriers         int64 `json:"barriers"`
	MaxThreads       int64 `json:"max_threads,omitempty"`
	RequiredThreads  int64 `json:"required_threads,omitempty"`
	// Occupancy is a percentage, for blocks of BlockSize threads.
	Occupancy      *float64 `json:"occupancy"`
	OccupancyLimit string   `json:"occupancy_limit,omitempty"`
	BlockSize      int64    `json:"block_size"`
	Relocatable    bool     `json:"relocatable,omitempty"`
}

// Images sums the images of one kind and architecture in one file.
type Images struct {
	File        string      `json:"file"`
	Arch        fatbin.Arch `json:"arch"`
	Kind        fatbin.Kind `json:"kind"`
	Count       int64       `json:"count"`
	Bytes       int64       `json:"bytes"`
	StoredBytes int64       `json:"stored_bytes"`
}

func known(figure int64) *int64 {
	if figure == fatbin.Unknown {
		return nil
	}
	return &figure
}

func newKernel(k *fatbin.Kernel, module *fatbin.Cubin, arch fatbin.Arch, file string) Kernel {
	const variablesBank = 3
	kernel := Kernel{
		Mangled: k.Name, Arch: arch, File: file,
		Registers: k.Registers, Stack: known(k.Stack), Frame: k.Frame,
		SpillStores: known(k.SpillStores), SpillLoads: known(k.SpillLoads),
		Shared: k.Shared, Smem: k.StaticShared, Local: k.Local,
		Constant: k.Constant[0], ConstantModule: module.Constant[variablesBank],
		CodeBytes: k.Code, Barriers: k.Barriers,
		MaxThreads: k.MaxThreads, RequiredThreads: k.RequiredThreads, Relocatable: module.Relocatable,
	}
	for _, size := range k.Constant[1:] {
		kernel.ConstantLiterals += size
	}
	kernel.assume(Launch{})
	return kernel
}

// Launch is what occupancy depends on and a binary does not record.
type Launch struct {
	// BlockSize of 0 means the kernel's launch bound, else DefaultBlockSize.
	BlockSize     int64
	DynamicShared int64
}

// DefaultBlockSize is assumed of a kernel with no launch bounds.
const DefaultBlockSize = 256

// Assume works out each kernel's occupancy again for that launch.
func (r *Report) Assume(launch Launch) {
	for _, kernel := range r.Kernels {
		kernel.assume(launch)
	}
}

func (k *Kernel) assume(launch Launch) {
	bound := min(k.MaxThreads, occupancy.MaxBlockSize)
	k.BlockSize = cmp.Or(k.RequiredThreads, min(launch.BlockSize, cmp.Or(bound, launch.BlockSize)), bound, DefaultBlockSize)
	k.Occupancy, k.OccupancyLimit = nil, ""
	block := occupancy.Launch{Threads: k.BlockSize, Registers: k.Registers, Shared: k.Smem + launch.DynamicShared, Barriers: k.Barriers}
	if result, ok := occupancy.Of(k.Arch.Number, block); ok {
		k.Occupancy, k.OccupancyLimit = new(result.Percent), result.Limit
	}
}

// Label names the kernel in a message.
func (k *Kernel) Label() string {
	return Printable(fmt.Sprintf("%s for %s in %s", strings.TrimPrefix(k.Name, "void "), k.Arch, k.File))
}

// Unlinked lists the files that hold LTO input and no machine code. Their kernels are not in the report.
func (r *Report) Unlinked() (files []string) {
	settled := map[string]bool{}
	for _, images := range r.Images {
		settled[images.File] = settled[images.File] || images.Kind == fatbin.KindCubin
	}
	for _, images := range r.Images {
		if images.Kind == fatbin.KindLTO && !settled[images.File] {
			files, settled[images.File] = append(files, images.File), true
		}
	}
	return files
}

// WhyEmpty says why a report has no kernels.
func (r *Report) WhyEmpty() string {
	has := func(kind fatbin.Kind) bool {
		return slices.ContainsFunc(r.Images, func(images Images) bool { return images.Kind == kind })
	}
	switch {
	case has(fatbin.KindLTO):
		return "the GPU code is LTO input, which has no registers until it is linked: read the device-linked file"
	case has(fatbin.KindCubin):
		return "the GPU code holds no __global__ function"
	case has(fatbin.KindPTX):
		return "the GPU code is only PTX, which has no registers until it is assembled: compile for a real architecture, as in -c -arch=sm_90"
	}
	return "there is no GPU code in the input"
}
