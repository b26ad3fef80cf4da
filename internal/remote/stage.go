package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/remote/reapi"
	"github.com/kernkiln/kernkiln/internal/wire"
)

// Stage is a run of a tool that reads and writes only plain names in its directory.
type Stage struct {
	// Tool is the program here. Companions are its libraries, or the toolkit's files that Args name. Identity covers them all.
	Tool       string
	Companions []string
	Identity   digest.Digest
	// Unchanged reports whether they still have that identity.
	Unchanged func() bool
	Toolkit   string
	// OfHost says that the tool is the host compiler's. It is never uploaded, and counts only if it prints nothing.
	OfHost bool

	Args, Env []string
	// Dir holds the Inputs.
	Dir             string
	Inputs, Outputs []string
	Timeout         time.Duration
	// Queued learns whether the stage is waiting for a worker.
	Queued func(bool)
}

// Result is a stage that succeeded on a worker.
type Result struct {
	*reapi.Outcome
	// Left names every file that it left in its directory, declared or not.
	Left []string
}

// The files that a stage's directory has on a worker, beside its own.
const (
	sumsFile    = "kernkiln-sums"
	listingFile = "kernkiln-listing"
)

// The script hashes the worker's tools while they run, and does so in every action,
// because the workers of one pool may differ. Writing the listing also shows that the disk is not
// full, which not every tool notices. All that varies is in the arguments.
const (
	wrongTools = 213
	script     = `if [ -e ` + sumsFile + ` ]; then sha256sum -c ` + sumsFile + ` >/dev/null 2>&1; fi &
env -i TMPDIR=. "$@"
status=$?
wait $! || exit 213
ls -A >` + listingFile + ` || exit 1
exit $status`
)

// Executes reports whether stages may be sent to the server now.
func (s *Server) Executes() bool {
	return s != nil && s.config.Remote.Exec && s.usable(connection, execution)
}

// ExecutesHost is Executes for a stage of the host compiler.
func (s *Server) ExecutesHost() bool { return s.Executes() && s.usable(hostExecution) }

// Run returns nil unless the stage succeeded on a worker. One that failed there is
// left to run here, so that only this machine's tools can fail a compile.
func (s *Server) Run(ctx context.Context, stage *Stage) *Result {
	action, err := s.actionFor(stage)
	if err != nil {
		return nil
	}
	client, err := s.client()
	var outcome *reapi.Outcome
	if err == nil {
		outcome, err = client.Execute(ctx, action)
	}
	switch {
	case errors.Is(err, reapi.ErrTimedOut):
		return nil
	case err != nil:
	case outcome.Status == wrongTools:
		err = fmt.Errorf("a worker's %s is missing or differs from this machine's, or it has no sha256sum (see remote_toolkit and remote_upload_tools)", s.onWorker(stage, stage.Tool))
	case outcome.Status == 126 || outcome.Status == 127:
		err = fmt.Errorf("a worker cannot start %s: %.200q", filepath.Base(stage.Tool), outcome.Stderr)
	case outcome.Status != 0, stage.OfHost && outcome.Stdout+outcome.Stderr != "":
		return nil
	case len(outcome.Files) != len(action.Outputs):
		err = errMalformed
	}
	used := execution
	if stage.OfHost {
		used = hostExecution
	}
	if err != nil {
		s.fail(ctx, used, err)
		return nil
	}
	s.succeeded(connection, used)
	left := strings.Fields(string(outcome.Files[listingFile]))
	return &Result{outcome, slices.DeleteFunc(left, func(name string) bool { return action.Inputs[name].Load != nil })}
}

func (s *Server) actionFor(stage *Stage) (*reapi.Action, error) {
	action := &reapi.Action{Inputs: map[string]reapi.Input{}, Outputs: append(slices.Clone(stage.Outputs), listingFile), Timeout: stage.Timeout, Queued: stage.Queued}
	for _, name := range stage.Inputs {
		data, err := os.ReadFile(filepath.Join(stage.Dir, name))
		if err != nil {
			return nil, err
		}
		action.Inputs[name] = reapi.Input{Blob: reapi.BlobOf(data)}
	}
	words := append([]string{stage.Tool}, stage.Args...)
	var sums []byte
	for i, path := range append([]string{stage.Tool}, stage.Companions...) {
		ref, err := s.toolRef(stage, i, path)
		if err != nil {
			return nil, err
		}
		there := s.onWorker(stage, path)
		if s.config.Remote.UploadTools && !stage.OfHost {
			name := filepath.Base(path)
			action.Inputs[name], there = reapi.Input{Blob: reapi.Blob{Ref: ref, Load: func() ([]byte, error) { return os.ReadFile(path) }}, Executable: true}, "./"+name
		} else {
			sums = fmt.Appendf(sums, "%s  %s\n", ref.Digest, there)
		}
		if at := slices.Index(words, path); at >= 0 {
			words[at] = there
		}
	}
	if strings.Contains(words[0], "=") {
		return nil, errors.New("env would take the tool for a variable")
	} else if sums != nil {
		action.Inputs[sumsFile] = reapi.Input{Blob: reapi.BlobOf(sums)}
	}
	action.Args = slices.Concat([]string{"/bin/sh", "-c", script, "kernkiln"}, stage.Env, words)
	return action, nil
}

// onWorker returns where a worker has a file of the toolkit. A tool keeps its name, which ptxas writes in the cubin.
func (s *Server) onWorker(stage *Stage, path string) string {
	if real, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(real, filepath.Base(path))
	}
	if relative, inside := anchor.Under(stage.Toolkit, path); inside {
		return filepath.Join(cmp.Or(s.config.Remote.Toolkit, stage.Toolkit), relative)
	}
	return path
}

// toolRef gives one of a tool's files its SHA-256, which is slow enough to remember.
func (s *Server) toolRef(stage *Stage, index int, path string) (reapi.Ref, error) {
	id := digest.NewKey("tool for workers").AddDigest(stage.Identity).Add(fmt.Sprint(index)).Sum()
	s.hashing.Lock()
	defer s.hashing.Unlock()
	if known, ok := s.cache.Store.Get(id); ok {
		r := wire.NewReader(known)
		ref := reapi.Ref{Size: int64(r.Int())}
		copy(ref.Digest[:], r.String())
		return ref, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return reapi.Ref{}, err
	} else if bytes.HasPrefix(data, []byte("#!")) {
		return reapi.Ref{}, errors.New("a script's digest says nothing of what it runs")
	}
	ref := reapi.RefOf(data)
	if !stage.Unchanged() {
		return ref, errors.New("the tool is being replaced")
	}
	var w wire.Writer
	w.Int(int(ref.Size))
	w.Strings(string(ref.Digest[:]))
	s.cache.Store.Put(id, w.Data)
	return ref, nil
}
