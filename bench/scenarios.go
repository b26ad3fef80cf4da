//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// scenario prepares one timed run, and returns the commands to run, two at a time.
type scenario struct {
	name    string
	prepare func(s *session) ([]*exec.Cmd, error)
}

var scenarios = []scenario{
	{"one file, cold", func(s *session) ([]*exec.Cmd, error) {
		err := s.startOver()
		s.compiled = true
		return s.again(), err
	}},
	{"nothing changed", func(s *session) ([]*exec.Cmd, error) { return s.again(), s.warm() }},
	{"another checkout", func(s *session) ([]*exec.Cmd, error) {
		if err := s.warm(); err != nil {
			return nil, err
		}
		other, err := s.copyOf(s.checkout)
		return []*exec.Cmd{s.compile(other, s.file)}, err
	}},
	{"a constant changed in a kernel", func(s *session) ([]*exec.Cmd, error) {
		if s.edits == 0 && s.launcher == "kernkiln" { // the first edit makes the snapshots; the others keep nothing of it
			if _, err := s.editNumber("/*KERNEL-EDIT*/"); err != nil {
				return nil, err
			}
			s.compiled = false
		}
		return s.editNumber("/*KERNEL-EDIT*/")
	}},
	{"a line added to a kernel", func(s *session) ([]*exec.Cmd, error) {
		return s.addLine("// KERNEL-LINES", fmt.Sprintf("if (blockIdx.z == %d) __nanosleep(%[1]d);", 100+s.edits))
	}},
	{"host code edited", func(s *session) ([]*exec.Cmd, error) { return s.editNumber("/*HOST-EDIT*/") }},
	{"one more architecture", func(s *session) ([]*exec.Cmd, error) {
		// An edit keeps each run from finding the last one's result.
		if _, err := s.editNumber("/*KERNEL-EDIT*/"); err != nil {
			return nil, err
		}
		s.compiled = false
		more := []int{86, 75, 89, 87}
		s.added++
		return []*exec.Cmd{s.compile(s.checkout, s.file, more[(s.added-1)%len(more)])}, s.warm()
	}},
	{"a comment added to a header", func(s *session) ([]*exec.Cmd, error) {
		return s.addLine("// HEADER-EDIT", fmt.Sprintf("// Remark %d.", s.edits))
	}},
	{"12 files, cold, -j2", twelveFiles},
}

func (s *session) again() []*exec.Cmd { return []*exec.Cmd{s.compile(s.checkout, s.file)} }

func withNumber(text, mark string, number int) string {
	return regexp.MustCompile(regexp.QuoteMeta(mark)+` \d+`).ReplaceAllLiteralString(text, fmt.Sprint(mark, " ", number))
}

func (s *session) editNumber(mark string) ([]*exec.Cmd, error) {
	if err := s.warm(); err != nil {
		return nil, err
	}
	return s.again(), s.edit(mark, func(text string) string { return withNumber(text, mark, 2+s.edits) })
}

func (s *session) addLine(mark, line string) ([]*exec.Cmd, error) {
	if err := s.warm(); err != nil {
		return nil, err
	}
	return s.again(), s.edit(mark, func(text string) string { return strings.Replace(text, mark, mark+"\n"+line, 1) })
}

// twelveFiles differ in their names, their first comments, their kernels and their host code.
func twelveFiles(s *session) ([]*exec.Cmd, error) {
	if err := s.startOver(); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(s.checkout, s.file))
	var commands []*exec.Cmd
	for i := 0; i < 12 && err == nil; i++ {
		name := fmt.Sprintf("part%d.cu", i)
		varied := strings.Repeat("//\n", i) + withNumber(withNumber(string(text), "/*KERNEL-EDIT*/", 2+i), "/*HOST-EDIT*/", 2+i)
		err = os.WriteFile(filepath.Join(s.checkout, name), []byte(varied), 0o644)
		commands = append(commands, s.compile(s.checkout, name))
	}
	return commands, err
}
