package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kernkiln/kernkiln/fatbin"
)

// Grouping is what sizes are added up by.
type Grouping string

// The groupings.
const (
	ByArch     Grouping = "arch"
	ByFile     Grouping = "file"
	ByTemplate Grouping = "template"
)

// ParseGrouping reads the name of a grouping.
func ParseGrouping(text string) (Grouping, error) {
	if by := Grouping(NormalKey(text)); by == ByArch || by == ByFile || by == ByTemplate {
		return by, nil
	}
	return "", fmt.Errorf("sizes go by arch, file or template, not by %q", text)
}

// Size is what one architecture, file or template takes. A template has no images of its own.
type Size struct {
	Name      string `json:"name"`
	Kernels   int64  `json:"kernels"`
	CodeBytes int64  `json:"code_bytes"`
	// CubinBytes and PTXBytes are once unpacked. StoredBytes is what all images take in the file.
	CubinBytes  int64 `json:"cubin_bytes,omitempty"`
	PTXBytes    int64 `json:"ptx_bytes,omitempty"`
	StoredBytes int64 `json:"stored_bytes,omitempty"`
}

// Sizes adds up the report, the largest code first.
func (r *Report) Sizes(by Grouping) []*Size {
	sizes := map[string]*Size{}
	row := func(name string) *Size {
		if sizes[name] == nil {
			sizes[name] = &Size{Name: name}
		}
		return sizes[name]
	}
	var size *Size
	for i, k := range r.Kernels {
		switch {
		case by == ByArch:
			size = row(k.Arch.String())
		case by == ByFile:
			size = row(k.File)
		case i == 0 || k.Name != r.Kernels[i-1].Name:
			size = row(k.Template())
		}
		size.Kernels++
		size.CodeBytes += k.CodeBytes
	}
	for _, images := range r.Images {
		switch by {
		case ByArch:
			size = row(images.Arch.String())
		case ByFile:
			size = row(images.File)
		default:
			continue
		}
		size.StoredBytes += images.StoredBytes
		switch images.Kind {
		case fatbin.KindCubin:
			size.CubinBytes += images.Bytes
		case fatbin.KindPTX:
			size.PTXBytes += images.Bytes
		}
	}
	return slices.SortedFunc(maps.Values(sizes), func(a, b *Size) int {
		return cmp.Or(cmp.Compare(b.CodeBytes, a.CodeBytes), cmp.Compare(a.Name, b.Name))
	})
}
