package triage

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/proc"
)

type toolkit struct{ name, program string }

func (t toolkit) use(c command) command {
	c.program = t.program
	return c
}

// ask returns what a program prints for a query, or empty.
func (s *session) ask(ctx context.Context, program string, args ...string) string {
	const patience = 5 * time.Second
	var out bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Dir = &out, s.lab.work.Path
	if result, err := proc.Run(ctx, cmd, proc.Watch{Timeout: min(patience, s.lab.timeout), MemoryLimit: s.full.memory}); err != nil || result.Status != 0 {
		return ""
	}
	return strings.TrimSpace(out.String())
}

var nvccVersion = regexp.MustCompile(`, V(\d+\.\d+\.\d+)`)

func (s *session) version(ctx context.Context, program string) string {
	text := s.ask(ctx, program, "--version")
	if parts := nvccVersion.FindStringSubmatch(text); parts != nil {
		return "nvcc " + parts[1]
	}
	first, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(first)
}

func (s *session) versions(ctx context.Context) (compiler, host string) {
	switch c := s.original; c.driver {
	case nvrtc:
		return "NVRTC", ""
	case nvcc:
		program := cmp.Or(anchor(c.flags.hostCompiler()), "gcc")
		if isFile(filepath.Join(program, "gcc")) {
			program = filepath.Join(program, "gcc")
		}
		host = s.version(ctx, program)
	}
	return cmp.Or(s.version(ctx, s.original.program), string(s.original.driver)), host
}

// otherToolkits returns the newest few other releases that are installed.
func (s *session) otherToolkits(ctx context.Context) []toolkit {
	const most = 6
	var found []toolkit
	seen := map[string]bool{s.original.program: true, s.result.Compiler: true, "": true}
	for _, dir := range toolkitDirs(s.original.program) {
		candidate, err := exec.LookPath(filepath.Join(dir, "nvcc"))
		if err != nil {
			continue
		}
		if program, _ := call.Locate(candidate); !seen[program] {
			name := s.version(ctx, program)
			if !seen[name] {
				found = append(found, toolkit{name, program})
			}
			seen[program], seen[name] = true, true
		}
	}
	slices.SortFunc(found, func(a, b toolkit) int { return strings.Compare(sortable(b.name), sortable(a.name)) })
	return found[:min(len(found), most)]
}

var number = regexp.MustCompile(`\d+`)

// sortable pads numbers, so that 12.10 comes after 12.9.
func sortable(name string) string {
	return number.ReplaceAllStringFunc(name, func(digits string) string { return strings.Repeat("0", max(0, 8-len(digits))) + digits })
}

// toolkitDirs lists where an nvcc may be: on PATH, in the usual places, and in toolkits beside this one.
func toolkitDirs(program string) []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	patterns := []string{"/usr/local/cuda*", "/opt/cuda*", "/opt/nvidia/hpc_sdk/*/*/cuda/*", os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH")}
	// Anyone could have left a program in a directory such as /tmp.
	parent := filepath.Dir(filepath.Dir(filepath.Dir(program)))
	if info, err := os.Stat(parent); err == nil && (info.Mode()&0o002 == 0 || runtime.GOOS == "windows") {
		patterns = append(patterns, filepath.Join(parent, "*"))
	}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(pattern, "bin"))
		dirs = append(dirs, matches...)
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}
