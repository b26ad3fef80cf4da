package build

import (
	"bytes"
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/cpp"
	"github.com/kernkiln/kernkiln/internal/plan"
)

// fatbinTemplate asks fatbinary what it would write for the source, if there were no images.
func (b *build) fatbinTemplate(ctx context.Context, n *node) ([]byte, error) {
	at := slices.IndexFunc(b.nodes, func(other *node) bool { return other.Kind == plan.Fatbinary && other.Source == n.Source })
	if at < 0 {
		return nil, plan.Unsupportedf("unknown-plan", "no step makes a fatbin")
	}
	fatbinary := b.nodes[at]
	tool, err := b.tool(fatbinary)
	if err != nil {
		return nil, err
	}
	args := slices.DeleteFunc(fatbinary.ArgsIn(""), func(arg string) bool {
		return strings.HasPrefix(arg, "--image") || strings.HasPrefix(arg, "--create") || strings.HasPrefix(arg, "--ident")
	})
	key := b.family("fatbin with a mark", tool, args).Sum()
	if entry, ok := b.Call.Cache.Get(key); ok {
		return []byte(entry.Note), nil
	}
	dir, err := b.stepDir()
	if err != nil {
		return nil, err
	}
	out, err := b.execute(ctx, n, command{path: tool.Path, name: fatbinary.Program, args: args, cwd: dir, minor: true})
	text, missing := os.ReadFile(dir + fatbinary.Written(".fatbin.c").Name)
	if out.Ended != 0 {
		return nil, out.failure()
	} else if err != nil {
		return nil, err
	} else if out.Status != 0 || missing != nil {
		return nil, plan.Unsupportedf("unknown-plan", "fatbinary writes nothing without images")
	}
	template, _, err := splitFatbin(text)
	if err == nil && tool.Inputs != nil {
		b.Call.Cache.Put(&cache.Entry{Note: string(template)}, key)
	}
	return template, err
}

// assemble puts the fatbin's data in the host's assembly text, and makes the object.
func (b *build) assemble(ctx context.Context, n *node) error {
	host, err := b.hostCompiler(ctx, n)
	if err != nil {
		return err
	}
	template, err := b.fatbinTemplate(ctx, n)
	if err != nil {
		return err
	}
	port := n.Read(".s")
	text, err := os.ReadFile(b.artifact(port).path)
	if err != nil {
		return workError(err)
	}
	a := &action{tool: &host.Tool, args: append(b.collapse(n.Args), host.Assembling...), reads: b.readsOf(n), volatile: readsFilesInAssembly(text)}
	if a.volatile {
		b.evidence.distrust("its assembly code reads a file")
	}
	a.run = func(ctx context.Context, dir string) (output, error) {
		fatbin, err := os.ReadFile(dir + n.Read(".fatbin.c").Name)
		if err != nil {
			return output{}, workError(err)
		}
		wrapper, data, err := splitFatbin(fatbin)
		dataPath := dir + ownPrefix + "fatbin"
		joined, filled := fillFatbin(text, template, dataPath, len(data))
		if err != nil || !bytes.Equal(wrapper, template) || !filled {
			return output{}, plan.Unsupportedf("unknown-plan", "the fatbin is not one block of the host's assembly text")
		}
		if err := errors.Join(rewrite(dataPath, data), rewrite(dir+port.Name, joined)); err != nil {
			return output{}, err
		}
		args := slices.Concat(n.ArgsIn(dir), host.Assembling, b.paths.prefixMaps())
		out, err := b.execute(ctx, n, command{path: host.Path, name: n.Program, args: args})
		out.stderr = b.paths.untrim(strings.ReplaceAll(out.stderr, dir, ""))
		return out, err
	}
	return b.reuse(ctx, n, a)
}

var fileInAssembly = regexp.MustCompile(`(?i)^\.(incbin|include)(\s|\\|")`)

func readsFilesInAssembly(text []byte) bool {
	for _, start := range []string{".inc", ".INC"} {
		for rest := text; ; rest = rest[1:] {
			at := bytes.Index(rest, []byte(start))
			if at < 0 {
				break
			}
			before := text[:len(text)-len(rest)+at]
			rest = rest[at:]
			isMember := len(cpp.LastIdentifier(before)) > 0 && !bytes.HasSuffix(before[:len(before)-1], []byte(`\`))
			if !isMember && fileInAssembly.Match(rest) {
				return true
			}
		}
	}
	return false
}
