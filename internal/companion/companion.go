// Package companion finds the programs that are installed beside kernkiln.
package companion

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// The front program answers cache hits and hands everything else to the engine,
// whose libraries would double the time of a hit.
const (
	Front  = "kernkiln"
	Engine = "kernkiln-engine"
)

// Path returns the named program in the directory of the running one.
func Path(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if self, err = filepath.EvalSymlinks(self); err != nil {
		return "", err
	}
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	path := filepath.Join(filepath.Dir(self), name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s must be installed beside %s: go install github.com/kernkiln/kernkiln/cmd/...@latest", name, self)
	}
	return path, nil
}

// Become replaces this process by a companion. It returns only on failure.
func Become(name string, args []string) error {
	path, err := Path(name)
	if err != nil {
		return err
	}
	return Replace(path, args)
}
