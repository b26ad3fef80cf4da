package toolchain

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kernkiln/kernkiln/internal/inputs"
)

var (
	profileAssignment = regexp.MustCompile(`(?m)^\s*(\w+)\s*(\?=|\+=|=\+|=)`)
	profileReference  = regexp.MustCompile(`\$\(([A-Za-z]\w*)\)`)
)

// Driver identifies nvcc, whose dry run named its own directory, with its profile and the variables that this reads.
func (f Finder) Driver(nvcc, here string) (*Tool, error) {
	s := f.survey()
	if _, err := s.addProgram(nvcc); err != nil {
		return nil, err
	}
	if filepath.Dir(nvcc) != here {
		// A wrapper may search for the real nvcc, as kernkiln itself does.
		s.conditions = append(s.conditions, inputs.Variable("PATH"), inputs.Variable("CUDA_HOME"), inputs.Variable("CUDA_PATH"))
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			if s.recorder.LookUp(dir, "nvcc") {
				s.recorder.Program(filepath.Join(dir, "nvcc"))
			}
		}
	}
	if s.recorder.LookUp(here, "nvcc") {
		s.identity.AddDigest(s.recorder.Program(filepath.Join(here, "nvcc")))
	}
	if !s.recorder.LookUp(here, "nvcc.profile") {
		return s.tool(nvcc), nil
	}
	path := filepath.Join(here, "nvcc.profile")
	s.recorder.File(path)
	profile, err := os.ReadFile(path)
	overwritten := []string{"PATH", "LD_LIBRARY_PATH"}
	var read []string
	for _, match := range profileAssignment.FindAllStringSubmatch(string(profile), -1) {
		if match[2] == "=" {
			overwritten = append(overwritten, match[1])
		} else {
			read = append(read, match[1])
		}
	}
	for _, match := range profileReference.FindAllStringSubmatch(string(profile), -1) {
		read = append(read, match[1])
	}
	for _, name := range read {
		if !slices.Contains(overwritten, name) {
			s.conditions = append(s.conditions, inputs.Variable(name))
		}
	}
	return s.tool(nvcc), err
}
