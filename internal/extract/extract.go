// Package extract writes the PTX, cubins and SASS of CUDA binaries to files.
package extract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/report"
)

// Options say what to write.
type Options struct {
	PTX, Cubin bool
	// Disassembler is the path of nvdisasm. With one, SASS is written too.
	Disassembler string
	Archs        report.Archs
	// Kernel keeps only the images that hold a kernel of such a name.
	Kernel report.Pattern
	// Prelink also writes the cubins that device linking has replaced.
	Prelink bool

	names *report.Demangler
}

// Run extracts the binaries at paths into dir, and returns the files that it wrote.
func Run(ctx context.Context, paths []string, dir string, options Options) ([]string, error) {
	options.names = &report.Demangler{}
	var items []item
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		file, err := fatbin.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		for _, image := range file.Images {
			items = append(items, item{image: image, input: path})
		}
	}
	contents := describe(items)
	nameItems(items)
	items = slices.DeleteFunc(items, func(it item) bool { return !options.wants(it.image) })
	if len(items) == 0 {
		return nil, fmt.Errorf("nothing to extract: the input holds %s", contents)
	}
	out, err := openOutput(dir, paths)
	if err != nil {
		return nil, err
	}
	defer out.root.Close()

	images, written := make([]*fatbin.Image, len(items)), make([][]string, len(items))
	for i, it := range items {
		images[i] = it.image
	}
	err = fatbin.Each(ctx, images, func(i int, data []byte) (err error) {
		written[i], err = options.write(ctx, out, items[i], data)
		return err
	})
	files := slices.Concat(written...)
	slices.Sort(files)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("nothing to extract: no kernel matches %q", options.Kernel)
	}
	return files, err
}

func (o Options) wants(image *fatbin.Image) bool {
	if image.Opaque || !o.Archs.Match(image.Arch) {
		return false
	}
	if image.Kind == fatbin.KindCubin {
		return (o.Cubin || o.Disassembler != "") && (o.Prelink || !image.Prelink)
	}
	return image.Kind == fatbin.KindPTX && o.PTX
}

func describe(items []item) string {
	var kinds []string
	for _, it := range items {
		kinds = append(kinds, fmt.Sprintf("%s %s", it.image.Arch, it.image.Kind))
	}
	if len(kinds) == 0 {
		return "no GPU code"
	}
	slices.Sort(kinds)
	text := "only " + strings.Join(slices.Compact(kinds), ", ")
	if slices.ContainsFunc(items, func(it item) bool { return it.image.Kind == fatbin.KindLTO }) {
		text += "; LTO input has no machine code until it is linked, so extract from the device-linked file"
	}
	return text
}

func (o Options) write(ctx context.Context, out *output, it item, data []byte) (files []string, err error) {
	if ok, err := o.holdsKernel(it.image.Kind, data); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", it.input, it.image, err)
	} else if !ok {
		return nil, nil
	}
	if it.image.Kind == fatbin.KindPTX || o.Cubin {
		path, err := out.create(it.name+"."+string(it.image.Kind), func(file *os.File) error {
			_, err := file.Write(data)
			return err
		})
		if err != nil {
			return nil, err
		}
		files = append(files, path)
	}
	if it.image.Kind == fatbin.KindCubin && o.Disassembler != "" {
		path, err := out.create(it.name+".sass", func(file *os.File) error { return o.disassemble(ctx, data, file) })
		if err != nil {
			return files, fmt.Errorf("%s: %s: %w", it.input, it.image, err)
		}
		files = append(files, path)
	}
	return files, nil
}

var ptxEntry = regexp.MustCompile(`\.entry\s+([\w$%]+)`)

func (o Options) holdsKernel(kind fatbin.Kind, data []byte) (bool, error) {
	if o.Kernel.String() == "" {
		return true, nil
	}
	matches := func(mangled string) bool {
		_, name := o.names.LookUp(mangled)
		return o.Kernel.MatchKernel(&report.Kernel{Name: name, Mangled: mangled})
	}
	if kind == fatbin.KindPTX {
		return slices.ContainsFunc(ptxEntry.FindAllSubmatch(data, -1), func(match [][]byte) bool { return matches(string(match[1])) }), nil
	}
	cubin, err := fatbin.ParseCubin(data)
	return err == nil && slices.ContainsFunc(cubin.Kernels, func(k fatbin.Kernel) bool { return matches(k.Name) }), err
}

func (o Options) disassemble(ctx context.Context, cubin []byte, sass *os.File) error {
	temp, err := os.CreateTemp("", "kernkiln-*.cubin")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(cubin)
	if err := errors.Join(err, temp.Close()); err != nil {
		return err
	}
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, o.Disassembler, "--print-code", "--print-line-info", temp.Name())
	command.Stdout, command.Stderr = sass, &complaint
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", o.Disassembler, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return nil
}
