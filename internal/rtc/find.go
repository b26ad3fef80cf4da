package rtc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

var libraryName = regexp.MustCompile(`^(libnvrtc\.so(\.\d+)*|nvrtc64_[\d_]+\.dll)$`)

// FindLibrary returns the libnvrtc that a setting names, as a file or a
// toolkit, or when that is empty the toolkit's, else the loader's.
func FindLibrary(setting string) (string, error) {
	if setting != "" {
		if info, err := os.Stat(setting); err == nil && !info.IsDir() {
			return filepath.Abs(setting)
		}
		path := libraryIn(libraryDirs(setting))
		if path == "" && libraryName.MatchString(setting) {
			path = loadersLibrary(func(name string) bool { return name == setting })
		}
		if path == "" {
			return "", fmt.Errorf("KERNKILN_NVRTC is %q, and there is no libnvrtc there", setting)
		}
		return filepath.Abs(path)
	}
	path := libraryIn(libraryDirs(toolkits()...))
	if path == "" {
		path = loadersLibrary(libraryName.MatchString)
	}
	if path == "" {
		return "", errors.New("found no libnvrtc: set CUDA_HOME to a toolkit, or KERNKILN_NVRTC to the library")
	}
	return filepath.Abs(path)
}

// toolkits are the directories of the toolkits that the environment points to, best first.
func toolkits() []string {
	roots := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH")}
	if nvcc, err := exec.LookPath("nvcc"); err == nil {
		if nvcc, err = filepath.EvalSymlinks(nvcc); err == nil {
			roots = append(roots, filepath.Dir(filepath.Dir(nvcc)))
		}
	}
	roots = append(roots, os.Getenv("CONDA_PREFIX"), "/usr/local/cuda")
	return slices.DeleteFunc(roots, func(root string) bool { return root == "" })
}

// targetDir is where a Linux toolkit keeps this processor's files.
func targetDir() string {
	if runtime.GOARCH == "arm64" {
		return "targets/sbsa-linux"
	}
	return "targets/x86_64-linux"
}

func libraryDirs(roots ...string) []string {
	var dirs []string
	for _, root := range roots {
		for _, dir := range []string{targetDir() + "/lib", "lib64", "lib", "bin/x64", "bin", "."} {
			dirs = append(dirs, filepath.Join(root, dir))
		}
	}
	return dirs
}

func libraryIn(dirs []string) string { return firstFile(dirs, libraryName.MatchString) }

func firstFile(dirs []string, wanted func(name string) bool) string {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); wanted(entry.Name()) && exists(path) {
				return path
			}
		}
	}
	return ""
}

func loadersLibrary(wanted func(name string) bool) string {
	if path := firstFile(filepath.SplitList(os.Getenv(loaderPath())), wanted); path != "" {
		return path
	}
	known, _ := exec.Command("/sbin/ldconfig", "-p").Output()
	for line := range strings.Lines(string(known)) {
		if _, path, ok := strings.Cut(strings.TrimSpace(line), " => "); ok && wanted(filepath.Base(path)) {
			return path
		}
	}
	return ""
}

// loaderPath is the variable that lists where the loader finds libraries.
func loaderPath() string {
	if runtime.GOOS == "windows" {
		return "PATH"
	}
	return "LD_LIBRARY_PATH"
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// headerDirs returns the toolkit's header directories for a library: those of
// its own installation (NVIDIA's, conda's, pip's or Debian's), else of the environment's toolkit.
func headerDirs(library string) []string {
	var own, others []string
	for _, dir := range []string{"..", "../..", "../../..", "../../cuda_runtime", "../../cuda_cccl"} {
		own = append(own, filepath.Join(filepath.Dir(library), dir, "include"))
	}
	if dirs := withHeaders(own); dirs != nil {
		return dirs
	}
	for _, root := range toolkits() {
		others = append(others, filepath.Join(root, targetDir(), "include"), filepath.Join(root, "include"))
	}
	return withHeaders(others)
}

// withHeaders picks the first candidate with the runtime's headers, and the first with libcu++.
func withHeaders(candidates []string) []string {
	i := slices.IndexFunc(candidates, func(dir string) bool { return exists(filepath.Join(dir, "cuda_fp16.h")) })
	if i < 0 {
		return nil
	}
	for _, candidate := range candidates[i:] {
		for _, dir := range []string{filepath.Join(candidate, "cccl"), candidate} {
			if exists(filepath.Join(dir, "cuda", "std")) {
				return slices.Compact([]string{candidates[i], dir})
			}
		}
	}
	return candidates[i : i+1]
}

// findPtxas returns the ptxas of the library's own toolkit, else of the environment's, or empty.
func findPtxas(library string) string {
	dir := filepath.Dir(library)
	for _, root := range append([]string{filepath.Join(dir, ".."), filepath.Join(dir, "../../..")}, toolkits()...) {
		if path, err := exec.LookPath(filepath.Join(root, "bin", "ptxas")); err == nil {
			return path
		}
	}
	path, _ := exec.LookPath("ptxas")
	return path
}
