package report

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kernkiln/kernkiln/fatbin"
)

// FromBytes reports on a binary in memory, such as a cubin or a fatbin. The name stands for its path.
func FromBytes(ctx context.Context, name string, data []byte) (*Report, error) {
	file, err := fatbin.NewFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return fromFile(ctx, name, file, nil, &Demangler{})
}

// Read reports on binaries, saved reports, and every binary under directories.
// Code for other architectures than archs is not even unpacked.
func Read(ctx context.Context, paths []string, archs Archs) (*Report, error) {
	inputs, err := listInputs(paths)
	if err != nil {
		return nil, err
	}
	parts, names := make([]*Report, len(inputs)), &Demangler{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, input := range inputs {
		group.Go(func() (err error) {
			parts[i], err = input.read(ctx, archs, names)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	all := &Report{}
	for _, part := range parts {
		all.Kernels, all.Images = append(all.Kernels, part.Kernels...), append(all.Images, part.Images...)
	}
	return all, nil
}

type input struct {
	path string
	// found files come from a directory, where most are not binaries.
	found bool
}

func listInputs(paths []string) ([]input, error) {
	var inputs []input
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			inputs = append(inputs, input{path: root})
			continue
		}
		err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", root, err)
			case entry.IsDir() && path != "." && isToolDirectory(entry.Name()):
				return fs.SkipDir
			case entry.Type().IsRegular():
				inputs = append(inputs, input{filepath.Join(root, path), true})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// isToolDirectory is true of .git and its like, and of the test program that CMake compiles.
func isToolDirectory(name string) bool {
	return strings.HasPrefix(name, ".") || name == "CompilerIdCUDA"
}

func (in input) read(ctx context.Context, archs Archs, names *Demangler) (*Report, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := fatbin.Open(in.path)
	switch {
	case err == nil:
		defer file.Close()
		return fromFile(ctx, in.path, file, archs, names)
	case !errors.Is(err, fatbin.ErrForeign):
		return nil, err
	case in.found:
		return &Report{}, nil
	}
	saved, jsonErr := readSaved(in.path)
	if errors.Is(jsonErr, errNotJSON) {
		return nil, err
	} else if jsonErr != nil {
		return nil, fmt.Errorf("%s: %w", in.path, jsonErr)
	}
	saved.Kernels = slices.DeleteFunc(saved.Kernels, func(k *Kernel) bool { return !archs.Match(k.Arch) })
	saved.Images = slices.DeleteFunc(saved.Images, func(images Images) bool { return !archs.Match(images.Arch) })
	return saved, nil
}

func fromFile(ctx context.Context, path string, file *fatbin.File, archs Archs, names *Demangler) (*Report, error) {
	r := &Report{}
	rows := map[Images]int{}
	var cubins []*fatbin.Image
	for _, image := range file.Images {
		if !archs.Match(image.Arch) {
			continue
		}
		key := Images{File: fileLabel(path, image), Arch: image.Arch, Kind: image.Kind}
		if _, ok := rows[key]; !ok {
			rows[key], r.Images = len(r.Images), append(r.Images, key)
		}
		row := &r.Images[rows[key]]
		row.Count, row.Bytes, row.StoredBytes = row.Count+1, row.Bytes+image.Size, row.StoredBytes+image.StoredSize
		if image.Kind == fatbin.KindCubin && !image.Prelink {
			cubins = append(cubins, image)
		}
	}
	kernels := make([][]*Kernel, len(cubins))
	err := fatbin.Each(ctx, cubins, func(i int, data []byte) error {
		cubin, err := fatbin.ParseCubin(data)
		if err != nil {
			return fmt.Errorf("%s: %w", cubins[i], err)
		}
		label := fileLabel(path, cubins[i])
		for j := range cubin.Kernels {
			kernel := newKernel(&cubin.Kernels[j], cubin, cubins[i].Arch, label)
			kernel.Mangled, kernel.Name = names.LookUp(kernel.Mangled)
			kernels[i] = append(kernels[i], &kernel)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.Kernels = slices.Concat(kernels...)
	return r, nil
}

func fileLabel(path string, image *fatbin.Image) string {
	if image.Member == "" {
		return path
	}
	return path + "(" + image.Member + ")"
}
