// Package toolchain finds the programs that a plan names, and identifies them by content.
package toolchain

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
)

// Tool is a program, and all that must stay the same for it to be the same program.
type Tool struct {
	Path     string
	Identity digest.Digest
	// Inputs is nil if the tool was changing while it was read.
	Inputs *inputs.Set
}

// Finder looks for programs as nvcc's children would.
type Finder struct {
	World *inputs.World
	Began time.Time
	// Path is the PATH that nvcc gives its children: the toolkit's directories, then the user's.
	Path string
}

// survey gathers the parts of one tool.
type survey struct {
	Finder
	recorder   *inputs.Recorder
	identity   digest.Key
	conditions []string
}

func (f Finder) survey() *survey {
	return &survey{Finder: f, recorder: f.World.Record(f.Began), identity: digest.NewKey("tool")}
}

// Find identifies a program, together with any files that belong to it.
func (f Finder) Find(program string, files ...string) (*Tool, error) {
	s := f.survey()
	path, err := s.addProgram(program)
	for _, file := range files {
		s.identity.AddDigest(s.recorder.Program(file))
	}
	return s.tool(path), err
}

// Locate only finds a program.
func (f Finder) Locate(program string) (string, error) { return f.survey().locate(program) }

func (s *survey) tool(path string) *Tool {
	tool := &Tool{Path: path, Identity: s.identity.Sum()}
	if set, err := s.recorder.Set(); err == nil {
		tool.Inputs, _ = inputs.Merge(set, s.World.Conditions(s.conditions...))
	}
	return tool
}

// locate notes how a name was resolved rather than PATH itself, which differs between shells that find the same tools.
func (s *survey) locate(program string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	usersDirs := filepath.SplitList(os.Getenv("PATH"))
	dirs := filepath.SplitList(s.Path)
	for i, dir := range dirs {
		if i < len(dirs)-len(usersDirs) {
			s.recorder.LookUp(dir, program)
		}
		if path, err := exec.LookPath(filepath.Join(dir, ".") + "/" + program); err == nil {
			if i >= len(dirs)-len(usersDirs) {
				s.conditions = append(s.conditions, inputs.OnPath(program))
			}
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH", program)
}

var shellVariable = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)

// addProgram also covers the variables that a wrapper script mentions.
func (s *survey) addProgram(program string) (string, error) {
	path, err := s.locate(program)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	s.identity.AddDigest(s.recorder.Program(path))
	for _, match := range shellVariable.FindAllStringSubmatch(inputs.ScriptText(path), -1) {
		name := inputs.Variable(match[1])
		if !slices.Contains(s.conditions, name) && !slices.Contains(ambient, match[1]) {
			s.conditions = append(s.conditions, name)
			s.identity.Add(name, s.World.Value(name))
		}
	}
	return path, nil
}

// ambient variables differ from call to call, and say nothing of what is compiled.
var ambient = []string{"PATH", "PWD", "TMPDIR", "_"}
