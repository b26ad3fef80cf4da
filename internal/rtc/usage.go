package rtc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/rtc/message"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// assembled is a cubin, and what ptxas printed as it made it.
type assembled struct {
	cubin []byte
	log   string
}

func (a assembled) report(ctx context.Context, name string) (*report.Report, error) {
	r, err := report.FromBytes(ctx, name, a.cubin)
	if err == nil {
		r.FillSpills(a.log)
	}
	return r, err
}

// usageLines are ptxas's lines of the log, without the front end's warnings.
func (a assembled) usageLines() []string {
	start := strings.Index(a.log, "ptxas ")
	if start < 0 {
		return nil
	}
	return strings.Split(strings.TrimRight(a.log[start:], "\n"), "\n")
}

// measure returns the cubin and the register usage of a program that has compiled.
func (k *call) measure(ctx context.Context, t *options.Translation, reply message.Fields) (assembled, error) {
	if !k.nvrtc.release.MakesCubins() {
		args := append(slices.Clone(t.Ptxas), "-v")
		made, err := k.assemble(ctx, t, reply, append(args, "-arch="+t.RealArch()))
		if err != nil && ctx.Err() == nil && !strings.HasPrefix(t.Arch, "sm_") {
			return k.assemble(ctx, t, reply, args) // a newer ptxas has dropped the architecture, and still reads its PTX
		}
		return made, err
	}
	if measuring := t.Measuring(); !slices.Equal(measuring.Args(), t.Args()) {
		var err error
		if reply, err = k.compile(ctx, measuring); err != nil {
			return assembled{}, err
		}
	}
	if statusOf(reply) != message.Success {
		return assembled{}, fmt.Errorf("there is no register usage, because the program does not compile for %s:\n%s", t.RealArch(), reply.Text(message.Log))
	}
	return assembled{reply.Bytes(message.Cubin), reply.Text(message.Log)}, nil
}

// assemble runs the toolkit's ptxas, for a release of NVRTC that has none.
func (k *call) assemble(ctx context.Context, t *options.Translation, reply message.Fields, args []string) (assembled, error) {
	ptxas := findPtxas(k.nvrtc.path)
	if ptxas == "" {
		return assembled{}, fmt.Errorf("%s makes only PTX; a cubin and register usage need ptxas, in CUDA_HOME or on PATH", k.nvrtc.release)
	}
	args = slices.Concat(t.PtxasImplied(), args)
	began, ptx := time.Now(), reply.Text(message.PTX)
	stage := journal.Stage{Kind: "ptxas", Arch: t.RealArch(), Origin: journal.Ran}
	defer func() { k.noteStage(stage, began) }()
	recorder := k.cache.World.Record(inputs.Now())
	key := digest.NewKey(format).Add("ptxas", ptx).Add(args...).AddDigest(recorder.Program(ptxas)).Sum()
	_, unsettled := recorder.Set()
	cacheable := unsettled == nil && t.Uncacheable() == "" && !t.Debug()
	if entry, ok := k.cache.Get(key); ok && cacheable && len(entry.Files) == 1 {
		stage.Origin, stage.Saved = journal.Cached, entry.Took
		return assembled{entry.Files[0].Data, entry.Stderr}, nil
	}
	made, err := k.runPtxas(ctx, ptxas, ptx, args)
	if err == nil && cacheable {
		k.cache.Put(&cache.Entry{Files: []cache.File{cache.NewFile("cubin", made.cubin)}, Stderr: made.log, Took: time.Since(began)}, key)
	}
	return made, err
}

func (k *call) runPtxas(ctx context.Context, ptxas, ptx string, args []string) (assembled, error) {
	dir, err := workdir.New(k.config.Dir)
	if err != nil {
		return assembled{}, err
	}
	defer dir.Remove()
	if err := os.WriteFile(filepath.Join(dir.Path, "program.ptx"), []byte(ptx), 0o600); err != nil {
		return assembled{}, err
	}
	var log bytes.Buffer
	cmd := exec.Command(ptxas, append(args, "program.ptx", "-o", "program.cubin")...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir.Path, dir.Environ(os.Environ()), &log, &log
	result, err := supervise(ctx, k.watch("ptxas", k.name()), func(watch proc.Watch) (proc.Result, error) { return proc.Run(ctx, cmd, watch) })
	if err != nil {
		return assembled{}, err
	}
	if result.Status != 0 {
		return assembled{}, errors.New(strings.TrimSpace(log.String()))
	}
	cubin, err := os.ReadFile(filepath.Join(dir.Path, "program.cubin"))
	return assembled{cubin, log.String()}, err
}
