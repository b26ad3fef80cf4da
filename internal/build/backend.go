package build

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

// runBackEnd runs ptxas or fatbinary. Each works in its own directory, on plain names.
func (b *build) runBackEnd(ctx context.Context, n *node) error {
	tool, err := b.tool(n)
	if err != nil {
		return err
	}
	args := n.ArgsIn("")
	for i, arg := range args {
		if source, ok := strings.CutPrefix(arg, "--ident="); ok && n.Source >= 0 {
			args[i] = "--ident=" + b.paths.trim(source)
			b.evidence.tie(b.anchorsIn(func(dir string) bool { return strings.Contains(args[i], dir) })...)
		}
	}
	a := &action{tool: tool, args: args, reads: b.readsOf(n)}
	var dated []byte
	ptx := n.Read(".ptx")
	if n.Kind == plan.Ptxas && ptx.File != nil {
		if dated, err = withFixedDates(b.artifact(ptx).path); err != nil {
			return err
		} else if dated != nil {
			a.reads[ptx.Name] = whole(digest.Of(dated))
		}
	}
	a.run = func(ctx context.Context, dir string) (output, error) {
		if dated != nil {
			if err := rewrite(dir+ptx.Name, dated); err != nil {
				return output{}, err
			}
		}
		c := command{path: tool.Path, name: n.Program, args: args, cwd: dir, env: mallocTuning()}
		return b.executeAnywhere(ctx, n, c, b.deviceStage(n, c, dir))
	}
	return b.reuse(ctx, n, a)
}

var fileDirective = regexp.MustCompile(`(?m)^\s*\.file\s+\d+\s+"(/.*)"$`)

// withFixedDates gives each of a PTX's .file directives a date and a size, or returns nil if it has
// none. ptxas would otherwise copy the file's own date to the cubin; it takes a date of 0 for none.
func withFixedDates(path string) ([]byte, error) {
	ptx, err := os.ReadFile(path)
	if err != nil || !contains(ptx, ".file") {
		return nil, workError(err)
	}
	return fileDirective.ReplaceAllFunc(ptx, func(directive []byte) []byte {
		info, err := os.Stat(pptext.Unescape(string(fileDirective.FindSubmatch(directive)[1])))
		if err != nil {
			return directive
		}
		return fmt.Appendf(slices.Clone(directive), ", 1, %d", info.Size())
	}), nil
}
