package call

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/companion"
)

// These lie beside a shim toolkit's nvcc. Their names have the layout's version.
const (
	// ShimLink points to the real nvcc.
	ShimLink = ".kernkiln-shim-1"
	// ShimCache holds the path of the cache that was in use when the shim was made.
	ShimCache = ".kernkiln-cache-1"
)

// AdoptShimCache serves builds that call a shim with an emptied environment, as Bazel's rules_cuda
// does, where nothing else names a cache. Such a sandbox would also end any background process.
func AdoptShimCache(program string) {
	if _, err := os.UserCacheDir(); err == nil || os.Getenv("KERNKILN_DIR") != "" {
		return
	}
	if dir, err := os.ReadFile(filepath.Join(filepath.Dir(program), ShimCache)); err == nil {
		os.Setenv("KERNKILN_DIR", string(dir))
		os.Setenv("KERNKILN_RESIDENT_IDLE", "0")
	}
}

// Locate finds the compiler that a command names, and resolves links to it, because nvcc finds its
// toolkit from its own path. A link to kernkiln stands for its shim's nvcc, else for the next on PATH.
func Locate(name string) (string, error) {
	_, resolved, err := search(name, cudaTrail)
	return resolved, err
}

// search returns a program as it was found, and as it must be run to know its own place.
func search(name string, seen trail) (found, resolved string, err error) {
	var candidates []string
	if filepath.Base(name) != name {
		if _, err := exec.LookPath(name); err != nil {
			return "", "", err
		}
		candidates = append(candidates, name)
	}
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, variable := range []string{"CUDA_HOME", "CUDA_PATH"} {
		if home := os.Getenv(variable); home != "" {
			dirs = append(dirs, filepath.Join(home, "bin"))
		}
	}
	for _, dir := range dirs {
		if dir != "" {
			candidates = append(candidates, dir+string(filepath.Separator)+filepath.Base(name))
		}
	}
	passed := ""
	for _, candidate := range candidates {
		if found, resolved, err = resolve(candidate); err != nil {
			continue
		}
		if isKernkiln(resolved) {
			if real := behindShim(found); real != "" {
				if found, resolved, err = resolve(real); err != nil {
					return "", "", fmt.Errorf("the toolkit behind the shim %s is gone; run `kernkiln shim` again: %w", candidate, err)
				}
			}
		}
		if !isKernkiln(resolved) && !slices.Contains(seen.programs(), resolved) {
			return found, resolved, nil
		}
		passed = "; " + candidate + " only leads back to kernkiln"
	}
	return "", "", fmt.Errorf("%s is not on PATH, nor under CUDA_HOME%s", filepath.Base(name), passed)
}

func resolve(candidate string) (found, resolved string, err error) {
	if found, err = exec.LookPath(candidate); err != nil {
		return "", "", err
	}
	if found, err = filepath.Abs(found); err != nil {
		return "", "", err
	}
	resolved, err = filepath.EvalSymlinks(found)
	if name := ProgramName(resolved); name == "ccache" || name == "sccache" {
		resolved = found // these act on the name that they are called by
	}
	return found, resolved, err
}

func isKernkiln(path string) bool { return strings.HasPrefix(ProgramName(path), companion.Front) }

// behindShim follows a chain of links to kernkiln, and returns the real nvcc of the first shim on the way.
func behindShim(link string) string {
	for {
		dir, _ := filepath.Split(link)
		if real, err := os.Readlink(dir + ShimLink); err == nil {
			return real
		}
		target, err := os.Readlink(link)
		if err != nil {
			return ""
		}
		if link = target; !filepath.IsAbs(target) {
			link = dir + target
		}
	}
}
