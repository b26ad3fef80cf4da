package triage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/cmdline"
)

const formatVersion = 1

// Result is triage.json. The manual describes each field.
type Result struct {
	Format  int     `json:"format"`
	Symptom Symptom `json:"symptom"`
	Stage   string  `json:"stage"`
	Arch    string  `json:"arch,omitempty"`
	Message string  `json:"message,omitempty"`
	Signal  int     `json:"signal,omitempty"`

	Flags        []string `json:"flags"`
	FlagsMinimal bool     `json:"flags_minimal"`
	Needs        []string `json:"needs,omitempty"`

	PathSensitive bool         `json:"path_sensitive"`
	Path          *PathFinding `json:"path,omitempty"`
	ArchSensitive bool         `json:"arch_sensitive"`
	Architectures []Variation  `json:"architectures,omitempty"`

	Compiler            string      `json:"compiler"`
	HostCompiler        string      `json:"host_compiler,omitempty"`
	HostCompilerMatters bool        `json:"host_compiler_matters"`
	Toolkits            []Variation `json:"toolkits,omitempty"`

	Workaround string     `json:"workaround,omitempty"`
	Reduced    *Reduction `json:"reduced,omitempty"`
	Notes      []string   `json:"notes,omitempty"`
	Complete   bool       `json:"complete"`
	Trials     int64      `json:"trials"`
	Seconds    float64    `json:"seconds"`

	// Dir holds the files, and Summary is for the terminal.
	Dir     string `json:"-"`
	Summary string `json:"-"`
}

// PathFinding says what about the path matters.
type PathFinding struct {
	// Cause is length, shortness, character, file-name, directory-name or location.
	Cause           string `json:"cause"`
	Length          int    `json:"length,omitempty"`
	ShortestFailing int    `json:"shortest_failing,omitempty"`
	Character       string `json:"character,omitempty"`
}

// Variation is the result with another architecture or toolkit.
type Variation struct {
	Name   string `json:"name"`
	Result string `json:"result"`
}

const (
	fails          = "fails"
	passes         = "passes"
	failsOtherwise = "fails otherwise"
)

// Reduction describes the reduced source.
type Reduction struct {
	From          int  `json:"from_bytes"`
	Bytes         int  `json:"bytes"`
	Confirmed     bool `json:"confirmed"`
	SelfContained bool `json:"self_contained"`
}

const (
	reducedName = "reduced.cu"
	// noCode is written for an empty file, which would look like a mistake.
	noCode = "// The failure needs no code.\n"
)

func (s *session) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.result.Notes, note) {
		s.result.Notes = append(s.result.Notes, note)
	}
}

// outDir chooses a new directory if none is named, and refuses one whose files are the command's own.
func outDir(named string, c command) (string, error) {
	if named == "" {
		base := "triage-" + cmdline.Stem(c.inputs[max(c.source(), 0)])
		named = base
		for n := 2; exists(named); n++ {
			named = base + "-" + strconv.Itoa(n)
		}
	}
	if info, err := os.Stat(named); err == nil && !info.IsDir() {
		return "", fmt.Errorf("--out %s is not a directory", named)
	}
	for _, input := range c.inputs {
		given, _ := os.Stat(input)
		if written, err := os.Stat(filepath.Join(named, reducedName)); err == nil && os.SameFile(given, written) {
			return "", fmt.Errorf("--out %s would overwrite %s; name another directory", named, input)
		}
	}
	if !exists(filepath.Join(named, "triage.json")) {
		for _, name := range []string{reducedName, "reproduce.sh", "REPORT.md"} {
			if exists(filepath.Join(named, name)) {
				return "", fmt.Errorf("--out %s holds a %s that triage did not write; name another directory", named, name)
			}
		}
	}
	return named, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// save writes all that is known so far.
func (s *session) save() error {
	s.saved = time.Now()
	s.result.Trials, s.result.Seconds = s.lab.trials.Load(), time.Since(s.began).Round(100*time.Millisecond).Seconds()
	bundle, err := s.bundle()
	if err != nil {
		return err
	}
	if reduced := s.result.Reduced; reduced != nil {
		reduced.Bytes, reduced.SelfContained = len(s.best.copy.text), !s.best.flags.has(includeOptions...) && len(s.best.inputs) == 1
	}
	s.result.Summary = s.summary(bundle)
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := errors.Join(encoder.Encode(s.result), os.MkdirAll(s.Out, 0o777)); err != nil {
		return err
	}
	write := func(name, text string, perm os.FileMode) {
		err = errors.Join(err, atomicfile.Write(filepath.Join(s.Out, name), []byte(text), perm))
	}
	write("triage.json", document.String(), 0o666)
	if bundle.Source != "" {
		write(reducedName, bundle.Source, 0o666)
	}
	write("reproduce.sh", render("reproduce.sh", bundle), 0o777)
	write("REPORT.md", s.scrub(render("REPORT.md", bundle)), 0o666)
	return err
}
