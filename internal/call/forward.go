package call

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/kernkiln/kernkiln/internal/companion"
)

// A trail is a variable that lists the compilers which kernkiln has started on the way to this
// process. One that leads back to kernkiln is a wrapper script or a copy, and is not tried again.
type trail string

const (
	cudaTrail trail = "KERNKILN_CUDA_TRAIL"
	hostTrail trail = "KERNKILN_HOST_TRAIL"
)

func (t trail) programs() []string { return filepath.SplitList(os.Getenv(string(t))) }

func (t trail) add(program string) error {
	return os.Setenv(string(t), strings.Join(append(t.programs(), program), string(filepath.ListSeparator)))
}

// NoteRunning is for a process that is about to run the compiler that Locate found. A real
// nvcc, known by its profile, is left out, so that a program under --run can still compile.
func NoteRunning(compiler string) error {
	if _, err := os.Stat(filepath.Join(filepath.Dir(compiler), "nvcc.profile")); err == nil && isNvcc(compiler) {
		return nil
	}
	return cudaTrail.add(compiler)
}

// Forward replaces this process by the compiler, if kernkiln has nothing to add: for a host
// compiler, and within a call that kernkiln already runs. For any other compile it returns
// what Locate does, or nothing if that fails.
func Forward(args []string) (compiler string, err error) {
	name, words, compiles := Invocation(args)
	answerProbe(words)
	seen := cudaTrail
	switch {
	case !compiles && len(args) > 1 && isHostCompiler(args[1]):
		name, words, seen = args[1], args[2:], hostTrail
	case !compiles:
		return "", nil
	case os.Getenv(string(cudaTrail)) == "":
		return passWrapper(name, words)
	}
	found, resolved, err := search(name, seen)
	if err != nil {
		return "", err
	}
	if err := seen.add(resolved); err != nil {
		return "", err
	}
	if compiles {
		return "", companion.Replace(resolved, append([]string{resolved}, words...))
	}
	// clang++ is a link to clang, and knows its language by its name.
	return "", companion.Replace(found, append([]string{found}, words...))
}
