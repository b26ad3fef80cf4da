// Package fatbin reads the GPU code in CUDA binaries, in pure Go and with no
// toolkit: objects, archives, shared libraries and programs (ELF and PE/COFF),
// fatbins, cubins and PTX files.
//
// [Open] lists a file's images by reading only their headers. [Image.Data]
// unpacks one, and [ParseCubin] gives the resources of a cubin's kernels.
// Every size in the input is checked before it is used.
package fatbin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
)

// The errors of this package wrap one of these, unless reading itself failed.
var (
	// ErrForeign is a file of a kind that cannot hold CUDA code.
	ErrForeign = errors.New("not a CUDA binary")
	// ErrTruncated is a file that ends before the data that it announces.
	ErrTruncated = errors.New("truncated")
	// ErrCorrupt is a file that contradicts itself.
	ErrCorrupt = errors.New("corrupt")
	// ErrOpaque is the data of an image that is sound but [Image.Opaque].
	ErrOpaque = errors.New("obfuscated, so only NVIDIA's own tools can read it")
)

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// File is the GPU code of one binary.
type File struct {
	// Images are in the order of the file. A host binary with no GPU code has none.
	Images []*Image

	fatbins int
	closer  io.Closer
}

// Open reads the headers of the named binary. The members of a thin archive are found beside it.
func Open(path string) (*File, error) {
	handle, whole, err := openRegion(path)
	if err != nil {
		return nil, err
	}
	file := &File{closer: handle}
	if err := file.scan(whole, filepath.Dir(path)); err != nil {
		handle.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// NewFile reads the headers of the binary in the first size bytes of r.
func NewFile(r io.ReaderAt, size int64) (*File, error) {
	file := &File{}
	if err := file.scan(region{r, 0, uint64(max(size, 0))}, ""); err != nil {
		return nil, err
	}
	return file, nil
}

// Close closes a file from [Open]. Its images cannot be read afterwards.
func (f *File) Close() error {
	if f.closer == nil {
		return nil
	}
	return f.closer.Close()
}

func openRegion(path string) (*os.File, region, error) {
	// Stat comes first because opening a named pipe blocks.
	info, err := os.Stat(path)
	if err != nil {
		return nil, region{}, err
	}
	if !info.Mode().IsRegular() {
		return nil, region{}, fmt.Errorf("%s: %w: it is not a regular file", path, ErrForeign)
	}
	handle, err := os.Open(path)
	return handle, region{handle, 0, uint64(info.Size())}, err
}

const sniffSize = 4096

func (f *File) scan(whole region, dir string) error {
	head, err := whole.read(0, min(whole.size, sniffSize), "the header")
	if err != nil {
		return err
	}
	if bytes.HasPrefix(head, archiveMagic) || bytes.HasPrefix(head, thinMagic) {
		return f.scanArchive(whole, bytes.HasPrefix(head, thinMagic), dir)
	}
	return f.scanObject(whole, "")
}

var ptxHeader = regexp.MustCompile(`(?m)^\s*\.version\s+\d+\.\d+[^\n]*\s+\.target\s+(sm_\d+[af]?)`)

// scanObject adds the images of anything but an archive.
func (f *File) scanObject(object region, member string) error {
	head, err := object.read(0, min(object.size, sniffSize), "the header")
	if err != nil {
		return err
	}
	bare := &Image{Member: member, Size: int64(object.size), StoredSize: int64(object.size), payload: object}
	switch {
	case bytes.HasPrefix(head, fatbinMagic):
		return f.scanFatbins(object, Image{Member: member})
	case bytes.HasPrefix(head, elfMagic):
		elf, err := readELF(object)
		if err != nil {
			return err
		}
		if elf.machine != machineCUDA {
			return f.scanSections(elf.hostSections(), member)
		}
		bare.Kind = KindCubin
		if bare.Arch, err = elf.arch(); err != nil {
			return err
		}
	case isCOFF(head):
		sections, err := coffSections(object, head)
		if err != nil {
			return err
		}
		return f.scanSections(sections, member)
	default:
		var match [][]byte
		if bytes.Contains(head, []byte(".version")) { // most files of a build directory end here
			match = ptxHeader.FindSubmatch(bytes.TrimPrefix(head, []byte("\ufeff")))
		}
		if match == nil {
			return fmt.Errorf("%w: %s", ErrForeign, describeForeign(head))
		}
		bare.Kind = KindPTX
		if bare.Arch, err = ParseArch(string(match[1])); err != nil {
			return corrupt("%v", err)
		}
	}
	f.Images = append(f.Images, bare)
	return nil
}

func describeForeign(head []byte) string {
	if len(head) == 0 {
		return "it is empty"
	}
	for _, known := range []struct{ magic, what string }{
		{"\x1f\x8b", "compressed with gzip; unpack it first"},
		{"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
		{"PK\x03\x04", "a zip archive or a wheel; unpack it first"},
		{"MZ", "like a Windows program, but has no PE signature"},
		{"\xcf\xfa\xed\xfe", "a Mach-O file"},
		{"BC\xc0\xde", "LLVM bitcode, as host LTO writes; read the linked program instead"},
		{"\xedCN\x7f", "LTO IR or OptiX IR, which has no public format and no machine code yet"},
		{"version https://git-lfs", "a Git LFS pointer; fetch the file first"},
	} {
		if bytes.HasPrefix(head, []byte(known.magic)) {
			return "it is " + known.what
		}
	}
	return fmt.Sprintf("it starts with %q, unlike an object, archive, library, program, fatbin, cubin or PTX file", head[:min(len(head), 16)])
}

// hostSection is a section of a host binary that holds fatbins.
type hostSection struct {
	in           region
	offset, size uint64
	relocatable  bool
}

func (f *File) scanSections(sections []hostSection, member string) error {
	linked := false
	var total uint64
	for _, section := range sections {
		linked = linked || !section.relocatable && section.size > 0
	}
	for _, section := range sections {
		data, err := section.in.slice(section.offset, section.size, "the fatbin section")
		if err != nil {
			return err
		}
		if total += section.size; total > section.in.size {
			return corrupt("the fatbin sections overlap")
		}
		if err := f.scanFatbins(data, Image{Member: member, Prelink: section.relocatable && linked}); err != nil {
			return err
		}
	}
	return nil
}
