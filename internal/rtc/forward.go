package rtc

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/kernkiln/kernkiln/internal/rtc/message"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// Compiled is what a program that ran under the drop-in library got, for the record.
type Compiled struct {
	Name string
	Kind options.Output
	Data []byte
	// PtxasLog is what ptxas printed, if it was asked to.
	PtxasLog string
}

// Forward answers a request of the drop-in library as the program's own libnvrtc
// would, but for the translation. It calls respond once; an empty reply leaves the
// compile to the program's library. With assemble, what it returns is a cubin
// even where the program took PTX, which costs a second compile after the reply.
func (c *Compiler) Forward(ctx context.Context, request message.Fields, assemble bool, respond func(message.Fields)) (*Compiled, error) {
	k, t, notes, err := c.beginForwarded(ctx, request)
	if k == nil {
		respond(nil)
		return nil, err
	}
	reply, err := k.compile(ctx, t)
	defer func() { k.end(statusOf(reply), err) }()
	if stopped, ok := errors.AsType[*Stopped](err); ok {
		respond(withLines(message.Fields{{Key: message.Compile, Status: message.InternalError}, {Key: message.Log}}, []string{"kernkiln: " + stopped.Reason}))
		return nil, err
	} else if err != nil {
		respond(nil)
		return nil, err
	}
	succeeded := statusOf(reply) == message.Success
	if succeeded && t.Verbose() && !k.nvrtc.release.MakesCubins() {
		made, err := k.measure(ctx, t, reply)
		if notes = append(made.usageLines(), notes...); err != nil {
			notes = append(notes, "kernkiln: note: "+err.Error())
		}
	}
	respond(withLines(reply, notes))
	if !succeeded {
		return nil, nil
	}
	outputs := outputsOf(reply)
	if outputs[options.Cubin] == nil && assemble {
		made, err := k.measure(context.WithoutCancel(ctx), t, reply) // the program has hung up by now
		if err == nil {
			return &Compiled{k.name(), options.Cubin, made.cubin, made.log}, nil
		}
	}
	for _, kind := range []options.Output{options.Cubin, options.PTX, options.LTOIR, options.OptiXIR} {
		if outputs[kind] != nil {
			return &Compiled{k.name(), kind, outputs[kind], reply.Text(message.Log)}, nil
		}
	}
	return nil, nil
}

// beginForwarded returns no call for a compile that is better left to the program's library.
func (c *Compiler) beginForwarded(ctx context.Context, request message.Fields) (k *call, t *options.Translation, notes []string, err error) {
	start := time.Now()
	program := &Program{
		Name: request.Text(message.Name), Source: request.Text(message.Source), Dir: request.Text(message.Dir),
		HeaderNames: request.Texts(message.HeaderName), HeaderTexts: request.Texts(message.HeaderText),
		Expressions: request.Texts(message.Expression), Options: request.Texts(message.Option),
		pchHeapSize: request.Bytes(message.PCHHeapSize),
	}
	if len(program.HeaderNames) != len(program.HeaderTexts) || !filepath.IsAbs(program.Dir) {
		return nil, nil, nil, errors.New("the drop-in library sent a malformed request")
	}
	nvrtc, err := c.library(ctx, program.absolute(request.Text(message.Library)), request.Texts(message.Variable))
	if err != nil {
		return nil, nil, nil, err
	}
	if t, err = options.Translate(program.Options, nvrtc.release); err != nil {
		// NVRTC gives its own verdict and log, and the advice follows them.
		return c.begin(program, nvrtc, start), options.Untranslated(program.Options, nvrtc.release), []string{"kernkiln: " + err.Error()}, nil
	}
	if t.Unknown() && t.Unchanged() {
		// An option of a newer release may make an output that no function here can fetch.
		return nil, nil, nil, nil
	}
	notes = t.Notes()
	for i := range notes {
		notes[i] = "kernkiln: note: " + notes[i]
	}
	return c.begin(program, nvrtc, start), t, notes, nil
}
