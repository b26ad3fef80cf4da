package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// sample has a name that holds the module id, a template, data on both sides and a launch.
const sample = `namespace { __constant__ float gain = 2; }
template <typename T> static __global__ void scale(T *values) { values[threadIdx.x] *= gain; }
void launch(float *values) { scale<<<1, 32>>>(values); }
`

// trial is a private directory that holds the sample.
type trial struct {
	setup
	work *workdir.Dir
	// nvcc is resolved, and words compile the sample.
	nvcc  string
	words []string
}

// try makes a finding of any error.
func (s setup) try(check func(trial) (Finding, error)) Finding {
	nvcc, err := call.Locate(s.Nvcc)
	if err != nil {
		return found(Wrong, "%v", err)
	}
	work, err := workdir.New(s.Config.Dir)
	if err != nil {
		return found(Wrong, "%v", err)
	}
	defer work.Remove()
	source := filepath.Join(work.Path, "sample.cu")
	if err := os.WriteFile(source, []byte(sample), 0o600); err != nil {
		return found(Wrong, "%v", err)
	}
	finding, err := check(trial{s, work, nvcc, slices.Concat(s.Flags, []string{"-c", source, "-o", filepath.Join(work.Path, "sample.o")})})
	if err != nil {
		return found(Wrong, "%v", err)
	}
	return finding
}

// run returns what a program printed, which is also the error if it fails.
func (t trial) run(ctx context.Context, env []string, program string, args ...string) (string, error) {
	var said bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(t.work.Environ(os.Environ()), env...), &said, &said
	result, err := proc.Run(ctx, cmd, proc.Watch{})
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("%s exits with status %d:\n%s", program, result.Status, strings.TrimSpace(said.String()))
	}
	return said.String(), err
}

var release = regexp.MustCompile(`release [\d.]+, V([\d.]+)`)

func checkToolkit(ctx context.Context, s setup) Finding {
	return s.try(func(t trial) (Finding, error) {
		said, err := t.run(ctx, nil, t.nvcc, "--version")
		if match := release.FindStringSubmatch(said); err == nil && match != nil {
			return found(OK, "nvcc %s, at %s", match[1], t.nvcc), nil
		}
		return found(Wrong, "%s does not state its release as nvcc does", t.nvcc), err
	})
}

func checkHost(ctx context.Context, s setup) Finding {
	return s.try(func(t trial) (Finding, error) {
		p, err := plan.Make(ctx, t.nvcc, cmdline.Parse(t.words), t.work, proc.Watch{})
		if err == nil {
			err = p.Rewrite()
		}
		if why, ok := errors.AsType[*plan.Unsupported](err); ok {
			_, failure := t.run(ctx, nil, t.nvcc, t.words...)
			return found(Off, "compiles go to plain nvcc, with no cache (%v)", why), failure
		} else if err != nil {
			return Finding{}, err
		}
		program := p.Steps[0].Program
		said, err := t.run(ctx, nil, program, "--version")
		version, _, _ := strings.Cut(said, "\n")
		return found(OK, "%s is %s", program, version), err
	})
}

// checkAudit uses an empty cache, so that every stage runs and the user's statistics stay as they are.
func checkAudit(ctx context.Context, s setup) Finding {
	return s.try(func(t trial) (Finding, error) {
		front, err := companion.Path(companion.Front)
		if err != nil {
			return Finding{}, err
		}
		cacheDir := filepath.Join(t.work.Path, "cache")
		env := []string{"KERNKILN_AUDIT=1", "KERNKILN_DIR=" + cacheDir, "KERNKILN_RESIDENT_IDLE=0", "KERNKILN_REMOTE_READ_ONLY=1"}
		if _, err := t.run(ctx, env, front, append([]string{t.nvcc}, t.words...)...); err != nil {
			return Finding{}, err
		}
		for record := range journal.Open(cacheDir).Latest() {
			if record.Outcome == journal.Fallback {
				return found(Off, "compiles go to plain nvcc, with no cache (%s: %s)", record.Reason, record.Detail), nil
			}
		}
		return found(OK, "a small compile gives the PTX, SASS and host code of plain nvcc"), nil
	})
}
