// Package shim makes a toolkit directory whose nvcc is kernkiln, and whose other files are links to a real toolkit's.
package shim

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/call"
)

// Make makes or renews the shim in dir. nvcc is the real compiler's resolved path,
// kernkiln the front program's, and cache is for calls whose environment names none.
func Make(dir, nvcc, kernkiln, cache string) error {
	if err := check(dir); err != nil {
		return err
	}
	bin, realBin := filepath.Join(dir, "bin"), filepath.Dir(nvcc)
	if err := os.MkdirAll(bin, 0o777); err != nil {
		return err
	}
	name := "nvcc"
	if filepath.Ext(nvcc) == ".exe" {
		name += ".exe"
	}
	if err := mirror(bin, realBin, map[string]string{call.ShimLink: nvcc, name: kernkiln}); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(bin, call.ShimCache), []byte(cache), 0o666); err != nil {
		return err
	}
	return mirror(dir, filepath.Dir(realBin), map[string]string{"bin": ""})
}

// check refuses a directory that holds anything but a shim.
func check(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := os.Readlink(filepath.Join(dir, "bin", call.ShimLink)); err != nil {
		return fmt.Errorf("%s is not empty and is not a shim; name a new directory", dir)
	}
	return nil
}

// mirror makes the links in dir point to the entries of real. targets has the exceptions; an empty one is left alone.
// A link that is right already is not touched, so builds can run while their shim is renewed.
func mirror(dir, real string, targets map[string]string) error {
	originals, err := os.ReadDir(real)
	if err != nil {
		return err
	}
	for _, entry := range originals {
		if _, excepted := targets[entry.Name()]; !excepted {
			targets[entry.Name()] = filepath.Join(real, entry.Name())
		}
	}
	present, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range present {
		path := filepath.Join(dir, entry.Name())
		if target, err := os.Readlink(path); err == nil && target != targets[entry.Name()] {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	for name, target := range targets {
		if target == "" {
			continue
		}
		path := filepath.Join(dir, name)
		if err := os.Symlink(target, path); err != nil {
			if existing, _ := os.Readlink(path); existing != target {
				return err
			}
		}
	}
	return nil
}
