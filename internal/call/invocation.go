package call

import (
	"strings"
)

// Invocation returns the compiler that a process's arguments ask for, and that compiler's
// arguments: from `kernkiln nvcc …`, `kernkiln /path/to/nvcc …`, or a link named nvcc.
func Invocation(args []string) (name string, words []string, ok bool) {
	if isNvcc(args[0]) {
		return args[0], args[1:], true
	}
	if len(args) > 1 && isNvcc(args[1]) {
		return args[1], args[2:], true
	}
	return "", nil, false
}

func isNvcc(path string) bool { return strings.HasPrefix(ProgramName(path), "nvcc") }
