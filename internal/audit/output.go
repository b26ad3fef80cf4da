package audit

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
)

// describeOutput lists a file's GPU code, then its host code.
func (a accidents) describeOutput(path string) ([]part, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := fatbin.NewFile(bytes.NewReader(data), int64(len(data)))
	if errors.Is(err, fatbin.ErrForeign) {
		// OptiX IR and LTO IR have no public format, and hold the module id in packed form.
		return []part{{"its first bytes", []string{fmt.Sprintf("%x", data[:min(len(data), magicSize)])}}}, nil
	} else if err != nil {
		return nil, err
	}
	var parts []part
	for _, image := range file.Images {
		described, err := a.describeImage(image)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", image, err)
		}
		parts = append(parts, part{fmt.Sprintf("the options of the %s %s", image.Arch, image.Kind), []string{image.Options}})
		parts = append(parts, described...)
	}
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) || len(file.Images) == 1 && file.Images[0].Fatbin == 0 {
		return parts, nil
	}
	host, err := a.describeELF("the host code", data)
	return append(parts, host...), err
}

const (
	magicSize        = 4
	elfVersionOffset = 20
)

func (a accidents) describeImage(image *fatbin.Image) ([]part, error) {
	if image.Opaque || image.Kind != fatbin.KindPTX && image.Kind != fatbin.KindCubin {
		return nil, nil
	}
	data, err := image.Data(nil)
	if err != nil {
		return nil, err
	} else if image.Kind == fatbin.KindPTX {
		return []part{{"the PTX for " + image.Arch.String(), a.ptxLines(string(data))}}, nil
	}
	// Before CUDA 13 the header's version is the toolkit's, which debug/elf refuses.
	copy(data[min(len(data), elfVersionOffset):], []byte{byte(elf.EV_CURRENT), 0, 0, 0})
	return a.describeELF("the SASS for "+image.Arch.String(), data)
}

var fileDirective = regexp.MustCompile(`^(\s*\.file\s+\d+\s+)"(.*)"`)

// ptxLines leaves out file dates, and the sections of DWARF, which spell names as numbers.
func (a accidents) ptxLines(ptx string) []string {
	ptx, _, _ = strings.Cut(ptx, ".section\t.debug_")
	lines := strings.Split(a.remove(ptx), "\n")
	for i, line := range lines {
		if match := fileDirective.FindStringSubmatch(line); match != nil {
			lines[i] = match[1] + a.file(match[2])
		}
	}
	return lines
}

// describeDependencies leaves out the target, which the reference has in another place.
func describeDependencies(path string) ([]part, error) {
	rule, err := os.ReadFile(path)
	_, prerequisites, _ := strings.Cut(string(rule), " : ")
	return []part{{"its prerequisites", strings.Split(prerequisites, "\n")}}, err
}
