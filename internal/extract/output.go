package extract

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// output is a directory that no name or link can lead out of.
type output struct {
	root   *os.Root
	inputs []fs.FileInfo
}

func openOutput(dir string, inputs []string) (*output, error) {
	out := &output{}
	for _, path := range inputs {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		out.inputs = append(out.inputs, info)
	}
	err := os.MkdirAll(dir, 0o777)
	if err == nil {
		out.root, err = os.OpenRoot(dir)
	}
	return out, err
}

// create replaces a file, and never writes through a link that has its name. It leaves none that is half written.
func (o *output) create(name string, fill func(*os.File) error) (string, error) {
	path := filepath.Join(o.root.Name(), name)
	if old, err := o.root.Stat(name); err == nil && slices.ContainsFunc(o.inputs, func(input fs.FileInfo) bool { return os.SameFile(input, old) }) {
		return "", fmt.Errorf("%s is an input; extract to another directory", path)
	}
	_ = o.root.Remove(name) // a failure shows when the file is created
	file, err := o.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", fmt.Errorf("%s: %w", o.root.Name(), err)
	}
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return "", errors.Join(err, o.root.Remove(name))
	}
	return path, nil
}
