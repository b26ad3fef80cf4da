package call

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kernkiln/kernkiln/internal/companion"
)

// ProgramName is the name of a program without its directory or .exe.
func ProgramName(path string) string { return strings.TrimSuffix(filepath.Base(path), ".exe") }

// Locate finds the compiler that a command names, and resolves links to it, because nvcc
// finds its toolkit from its own path. A link to kernkiln is passed over for the next on PATH.
func Locate(name string) (string, error) {
	candidates := []string{name}
	if filepath.Base(name) == name {
		candidates = nil
	} else if _, err := exec.LookPath(name); err != nil {
		return "", err
	}
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if home := os.Getenv("CUDA_HOME"); home != "" {
		dirs = append(dirs, filepath.Join(home, "bin"))
	}
	for _, dir := range dirs {
		if dir != "" {
			candidates = append(candidates, dir+string(filepath.Separator)+filepath.Base(name))
		}
	}
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		if path, err = filepath.Abs(path); err != nil {
			continue
		}
		resolved, err := filepath.EvalSymlinks(path)
		switch {
		case err != nil, ProgramName(resolved) == companion.Front:
		case ProgramName(resolved) == ProgramName(path):
			return resolved, nil
		case ProgramName(resolved) == "ccache" || ProgramName(resolved) == "sccache":
			return path, nil // these act on the name that they are called by
		default:
			return resolved, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH, nor under CUDA_HOME", name)
}
