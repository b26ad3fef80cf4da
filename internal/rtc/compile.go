package rtc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/rtc/message"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// Result is a program that NVRTC has compiled, or refused.
type Result struct {
	// Status is the nvrtcResult of the compile. Only Log and Notes are set unless it is zero.
	Status int
	Log    string
	// Notes say which options were dropped.
	Notes []string
	// Kind is the output that the options asked for. Outputs holds it, and any others that NVRTC made.
	Kind    options.Output
	Outputs map[options.Output][]byte
	Lowered map[string]string
	// Report is set if it was asked for.
	Report *report.Report
	Cached bool
}

// Compile compiles with the library that the settings name, and with its toolkit's headers.
func (c *Compiler) Compile(ctx context.Context, program Program, wantReport bool) (result *Result, err error) {
	start := time.Now()
	program.Source = strings.TrimPrefix(program.Source, "\ufeff")
	program.HeaderTexts = slices.Clone(program.HeaderTexts)
	for i, text := range program.HeaderTexts {
		program.HeaderTexts[i] = strings.TrimPrefix(text, "\ufeff")
	}
	if err := program.validate(); err != nil {
		return nil, err
	}
	nvrtc, err := c.ownLibrary(ctx)
	if err != nil {
		return nil, err
	}
	t, err := options.Translate(program.Options, nvrtc.release)
	if err != nil {
		return nil, err
	}
	t = t.Searching(headerDirs(nvrtc.path))
	k := c.begin(&program, nvrtc, start)
	reply, err := k.compile(ctx, t)
	defer func() { k.end(statusOf(reply), err) }()
	if err != nil {
		return nil, err
	}
	result = &Result{Status: int(statusOf(reply)), Log: reply.Text(message.Log), Notes: t.Notes(), Kind: t.Output()}
	if result.Status != message.Success {
		return result, nil
	}
	result.read(reply, program.Expressions)
	if err := k.addPtxas(ctx, t, reply, result, wantReport); err != nil {
		return nil, err
	}
	result.Cached = k.hit()
	return result, nil
}

// MaxProgramSize bounds a program's source and headers in memory together.
const MaxProgramSize = 1 << 30

// validate refuses what C's strings would silently cut short.
func (p *Program) validate() error {
	size := 0
	for _, text := range slices.Concat([]string{p.Name, p.Source}, p.HeaderNames, p.HeaderTexts, p.Expressions, p.Options) {
		if size += len(text); size > MaxProgramSize {
			return fmt.Errorf("%s is over the limit of %d MiB", p.name(), MaxProgramSize>>20)
		}
		if strings.Contains(text, "\x00") {
			return fmt.Errorf("%s has a NUL byte in its source, headers or options; NVRTC reads UTF-8 text, not UTF-16", p.name())
		}
	}
	if slices.Contains(p.Expressions, "") {
		return errors.New("a name expression is empty")
	}
	return nil
}

func outputsOf(reply message.Fields) map[options.Output][]byte {
	outputs := map[options.Output][]byte{}
	for kind, keys := range map[options.Output][]string{
		options.Cubin: {message.Cubin}, options.LTOIR: {message.NVVM, message.LTOIR}, options.OptiXIR: {message.OptiXIR},
	} {
		for _, key := range keys {
			if data := reply.Bytes(key); len(data) > 1 { // some releases give one NUL for nothing
				outputs[kind] = data
			}
		}
	}
	if ptx := reply.Text(message.PTX); ptx != "" {
		outputs[options.PTX] = []byte(ptx)
	}
	return outputs
}

func (r *Result) read(reply message.Fields, expressions []string) {
	r.Outputs, r.Lowered = outputsOf(reply), map[string]string{}
	for _, expression := range expressions {
		r.Lowered[expression] = reply.Text(message.Lowered + expression)
	}
}

// addPtxas adds what needs ptxas where NVRTC did not run it: the cubin, the usage lines, the report.
func (k *call) addPtxas(ctx context.Context, t *options.Translation, reply message.Fields, result *Result, wantReport bool) error {
	ranPtxas := result.Outputs[options.Cubin] != nil
	if result.Kind == options.Cubin && !k.nvrtc.release.MakesCubins() {
		made, err := k.assemble(ctx, t, reply, append(slices.Clone(t.Ptxas), "-arch="+t.RealArch()))
		if err != nil {
			return err
		}
		result.Outputs[options.Cubin], result.Log, ranPtxas = made.cubin, result.Log+made.log, true
	}
	owesLines := t.Verbose() && !ranPtxas
	if !wantReport && !owesLines {
		return nil
	}
	var err error
	if ranPtxas && wantReport {
		// The cubin mostly says it all. Only spills can need a compile with -v.
		result.Report, err = assembled{result.Outputs[options.Cubin], result.Log}.report(ctx, k.name())
		if err != nil || !slices.ContainsFunc(result.Report.Kernels, func(k *report.Kernel) bool { return k.SpillStores == nil }) {
			return err
		}
	}
	made, err := k.measure(ctx, t, reply)
	if _, stopped := errors.AsType[*Stopped](err); err != nil && !wantReport && !stopped && ctx.Err() == nil {
		result.Notes = append(result.Notes, err.Error())
		return nil
	} else if err != nil {
		return err
	}
	if owesLines {
		result.Log = withLines(reply, made.usageLines()).Text(message.Log)
	}
	if wantReport {
		result.Report, err = made.report(ctx, k.name())
	}
	return err
}
