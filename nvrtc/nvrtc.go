// Package nvrtc compiles CUDA C++ at run time with NVIDIA's NVRTC library. It
// needs no cgo, no nvcc and no GPU.
//
// Options may be spelled as for nvcc or as for any release of NVRTC. Results are
// kept in kernkiln's cache, which follows every header that a program reads.
//
// NVRTC runs in worker processes, so a crash of the compiler is an error and a
// context can end a compile at any point. A worker is the calling program, started
// again, which this package's initialisation takes over before main runs. Packages
// that are initialised earlier are initialised in workers too; where that would do
// harm, or where the caller is not a Go program, set [Config.Worker].
package nvrtc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/rtc"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
	"github.com/kernkiln/kernkiln/internal/rtc/worker"
)

// Initialisation runs on the main thread, which a worker needs.
func init() { worker.ServeIfAsked() }

// Config overrides kernkiln's settings. Each zero field keeps the setting that is named beside it.
type Config struct {
	// Library is the path of libnvrtc or of its toolkit (KERNKILN_NVRTC).
	Library string
	// CacheDir holds the cache (KERNKILN_DIR). NoCache does without one.
	CacheDir string
	NoCache  bool
	// Jobs is how many compiles run at once (KERNKILN_JOBS, else the cores).
	Jobs int
	// Timeout and MemoryLimit end a compile with a [*CrashError] (KERNKILN_TIMEOUT, KERNKILN_MEMORY_LIMIT).
	Timeout     time.Duration
	MemoryLimit int64
	// Worker is the path of the kernkiln-rtc program, to run in place of the calling one.
	Worker string
}

// Compiler compiles with one libnvrtc. It is safe for concurrent use.
type Compiler struct{ compiler *rtc.Compiler }

// Open finds libnvrtc and checks that it loads.
func Open(ctx context.Context, overrides Config) (*Compiler, error) {
	settings, err := config.Load()
	if err != nil {
		return nil, err
	}
	if overrides.Jobs < 0 || overrides.Timeout < 0 || overrides.MemoryLimit < 0 {
		return nil, errors.New("nvrtc: Jobs, Timeout and MemoryLimit cannot be negative")
	}
	settings.NVRTC, settings.Jobs = cmp.Or(overrides.Library, settings.NVRTC), cmp.Or(overrides.Jobs, settings.Jobs)
	settings.Timeout, settings.MemoryLimit = cmp.Or(overrides.Timeout, settings.Timeout), cmp.Or(overrides.MemoryLimit, settings.MemoryLimit)
	if overrides.NoCache {
		settings.Dir = ""
	} else if overrides.CacheDir != "" {
		if settings.Dir, err = filepath.Abs(overrides.CacheDir); err != nil {
			return nil, err
		}
	}
	program := overrides.Worker
	if program == "" {
		if program, err = self(); err != nil {
			return nil, err
		}
	}
	c := &Compiler{rtc.New(settings, program)}
	if _, err := c.compiler.Release(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// self names the running program, on Linux even once its file has been replaced.
func self() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// Close ends the workers. Its error says why results could not be cached, if they could not.
func (c *Compiler) Close() error { return c.compiler.Close() }

// Version returns the library's version, such as "13.2".
func (c *Compiler) Version(ctx context.Context) (string, error) {
	release, err := c.compiler.Release(ctx)
	return release.Version, err
}

// Translate returns the options as this library wants them, and a note on each that is dropped.
func (c *Compiler) Translate(ctx context.Context, given []string) (translated, notes []string, err error) {
	release, err := c.compiler.Release(ctx)
	if err != nil {
		return nil, nil, err
	}
	translation, err := options.Translate(given, release)
	if err != nil {
		return nil, nil, err
	}
	return translation.Args(), translation.Notes(), nil
}

// Program is one translation unit.
type Program struct {
	// Name stands for the source's path: in messages, and as the place to look for quoted includes.
	Name   string
	Source string
	// Headers are found by these names before any on disk. The toolkit's own need no -I.
	Headers map[string]string
	// Options are nvcc's or NVRTC's. An sm_ architecture gives a cubin and PTX, a compute_ one only PTX, and -dlto only LTO-IR.
	Options []string
	// NameExpressions, such as "scale<float>", are instantiated, and appear in [Result.LoweredNames].
	NameExpressions []string
	// Report asks for [Result.Report], which may cost a second compile.
	Report bool
}

// Result is a compiled program. An output that the options do not lead to is nil.
type Result struct {
	// PTX has no final NUL; append one before handing it to the driver.
	PTX, Cubin, LTOIR, OptiXIR []byte
	// Log holds NVRTC's warnings, and ptxas's register usage if an option asked for it.
	Log string
	// Notes say which options were dropped, and why.
	Notes        []string
	LoweredNames map[string]string
	Report       *Report
	// Cached says that no compiler ran.
	Cached bool
}

// Report is what `kernkiln report` prints: its Kernels, with the methods WriteTable and WriteJSON.
type Report = report.Report

// Kernel is one row of a [Report], with fields such as Name, Registers, Smem and SpillStores.
type Kernel = report.Kernel

// CompileError is NVRTC's refusal of a program or an option.
type CompileError struct {
	// Code is the nvrtcResult: 6 for an error in the source, 5 for an option.
	Code int
	Log  string
}

func (e *CompileError) Error() string {
	return fmt.Sprintf("nvrtc: the compile failed with code %d:\n%s", e.Code, strings.TrimSpace(e.Log))
}

// CrashError says that the compiler died, or was ended at a limit of the [Config].
// Its Status is 124 at the time limit, else 128 plus the signal. The [Compiler] stays usable.
type CrashError = rtc.Stopped

// ErrClosed is the error of a call after [Compiler.Close].
var ErrClosed = rtc.ErrClosed

// Compile compiles a program. Relative paths start from the current directory. The error
// is a [*CompileError], a [*CrashError], the context's, or names an option with no equivalent.
func (c *Compiler) Compile(ctx context.Context, program Program) (*Result, error) {
	dir, err := os.Getwd()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	request := rtc.Program{
		Name: program.Name, Source: program.Source, Dir: dir, Options: program.Options,
		Expressions: program.NameExpressions, HeaderNames: slices.Sorted(maps.Keys(program.Headers)),
	}
	for _, name := range request.HeaderNames {
		request.HeaderTexts = append(request.HeaderTexts, program.Headers[name])
	}
	result, err := c.compiler.Compile(ctx, request, program.Report)
	if err != nil {
		return nil, err
	}
	if result.Status != 0 {
		return nil, &CompileError{result.Status, result.Log}
	}
	return &Result{
		PTX: result.Outputs[options.PTX], Cubin: result.Outputs[options.Cubin],
		LTOIR: result.Outputs[options.LTOIR], OptiXIR: result.Outputs[options.OptiXIR],
		Log: result.Log, Notes: result.Notes, LoweredNames: result.Lowered, Report: result.Report, Cached: result.Cached,
	}, nil
}
