package build

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/pptext"
	"github.com/kernkiln/kernkiln/internal/toolchain"
)

// pass is one run of the preprocessor.
type pass struct {
	*node
	host  *toolchain.Host
	flags []string
	dir   string
	path  string
	// before is what the searched directories held before it ran.
	before inputs.Listings
}

func (b *build) preprocess(ctx context.Context, n *node) error {
	host, err := b.hostCompiler(ctx, n)
	if err != nil {
		return err
	}
	dir, err := b.stepDir()
	if err != nil {
		return err
	}
	p := &pass{node: n, host: host, flags: append(n.HostFlags(), b.paths.prefixMaps()...), dir: dir, path: b.plan.Sources[n.Source]}
	traits, _ := plan.TraitsOf(n.Step)
	if traits.Native {
		b.evidence.distrust("a flag depends on this machine's processor")
	}
	var raw []byte
	if includes := b.includesOf(p, traits); includes != nil {
		raw, err = includes.preprocess(ctx)
	} else if raw, err = b.preprocessWhole(ctx, p); err == nil {
		b.whenIdle(func() { b.observeWhole(p, raw) })
	}
	if err != nil {
		return err
	}
	return b.keepText(p, raw)
}

// runPreprocessor preprocesses a file, or standard input, and returns the text.
func (b *build) runPreprocessor(ctx context.Context, p *pass, c command, input string) ([]byte, output, error) {
	beside, _ := filepath.Split(p.path)
	p.before = b.Call.World.List(slices.Concat([]string{"", beside}, p.host.Search.Quote, p.host.Search.Angle)...)
	target := p.dir + p.Writes[0].Name
	c.path, c.name = p.host.Path, p.Program
	c.args = append(slices.Clone(c.args), "-E", input, "-o", target)
	out, err := b.execute(ctx, p.node, c)
	if err != nil || out.Status != 0 {
		return nil, out, err
	}
	defer os.Remove(target)
	text, err := os.ReadFile(target)
	return text, out, workError(err)
}

func (b *build) preprocessWhole(ctx context.Context, p *pass) ([]byte, error) {
	raw, out, err := b.runPreprocessor(ctx, p, command{args: p.flags}, p.path)
	p.stdout, p.stderr = out.stdout, out.stderr
	return raw, cmp.Or(err, out.failure())
}

// observeWhole adds a whole run to the evidence.
func (b *build) observeWhole(p *pass, raw []byte) {
	b.observeTokens(raw)
	b.recordIncludes(p, append([]string{p.path}, pptext.Paths(raw)...), nil, optionsAsSource(p.flags))
}

// recordIncludes adds what a run of the preprocessor read to the evidence.
func (b *build) recordIncludes(p *pass, files, probes []string, texts ...*inputs.Source) (*inputs.Set, inputs.Summary) {
	recorder := b.Call.World.Record(b.Call.Began)
	recorder.Before = p.before
	summary := recorder.Includes(inputs.Preprocessed{Path: p.host.Search, Files: files, Texts: texts, Probes: probes})
	return b.evidence.record(recorder), summary
}

// optionsAsSource restates the flags that look for files, or may, as directives.
func optionsAsSource(flags []string) *inputs.Source {
	var text strings.Builder
	included, _ := plan.Extract(flags, "-include", "-imacros")
	for _, name := range included {
		text.WriteString(`#include "` + name + "\"\n")
	}
	defined, _ := plan.Extract(flags, "-D")
	for _, definition := range defined {
		text.WriteString("#define " + strings.Replace(definition, "=", " ", 1) + "\n")
	}
	return inputs.Scan([]byte(text.String()))
}
