package call

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Invocation returns the NVIDIA compiler that a process's arguments ask for, and that compiler's
// arguments: from `kernkiln nvcc …`, `kernkiln /path/to/nvcc …`, or a link named nvcc.
func Invocation(args []string) (name string, words []string, ok bool) {
	for i, arg := range args[:min(len(args), 2)] {
		if isNvcc(arg) || IsHPC(arg) {
			return arg, args[i+1:], true
		}
	}
	return "", nil, false
}

// isNvcc takes names such as nvcc-12.4. Kokkos's nvcc_wrapper has a host compiler's options.
func isNvcc(path string) bool {
	name := ProgramName(path)
	return strings.HasPrefix(name, "nvcc") && name != "nvcc_wrapper"
}

// IsHPC reports whether a program is a compiler of NVIDIA's HPC SDK.
func IsHPC(path string) bool {
	return slices.Contains([]string{"nvc++", "nvc", "nvfortran"}, ProgramName(path))
}

var hostNames = []string{
	"cc", "c++", "CC", "gcc", "g++", "gfortran", "clang", "clang++", "cl", "icc", "icpc", "icx", "icpx",
	"mpicc", "mpicxx", "mpic++", "nvcc_wrapper", "ccache", "sccache", "distcc",
}

// isHostCompiler takes any path, but only known names, so that a mistyped command runs nothing.
// A name may have a target before it and a version after, as in aarch64-linux-gnu-g++-12.
func isHostCompiler(word string) bool {
	if word == "" || word[0] == '-' {
		return false
	}
	return filepath.Base(word) != word ||
		slices.ContainsFunc(strings.Split(ProgramName(word), "-"), func(part string) bool { return slices.Contains(hostNames, part) })
}

// ProgramName is the name of a program without its directory or .exe.
func ProgramName(path string) string {
	name := filepath.Base(path)
	if runtime.GOOS == "windows" {
		name = strings.ToLower(name)
	}
	return strings.TrimSuffix(name, ".exe")
}
