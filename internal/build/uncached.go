package build

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/plan"
)

// stableDir is what debug information calls a step's directory.
const stableDir = "/kernkiln/"

// runUncached runs a step that reads files which only its program knows of: a link, or a C or C++ source.
func (b *build) runUncached(ctx context.Context, n *node) error {
	b.evidence.distrust(n.Label() + " reads or writes files of its own")
	program, err := b.programOf(ctx, n)
	if err != nil {
		return err
	}
	path, err := b.finder.Locate(program)
	if err != nil {
		return plan.Unsupportedf("tool-not-started", "%v", err)
	}
	dir, err := b.stepDir(n.Reads...)
	if err != nil {
		return err
	}
	args, targets := n.ArgsIn(dir), map[*plan.File]string{}
	for _, port := range n.Writes {
		targets[port.File] = dir + port.Name
	}
	if n.Kind == plan.Other || n.Kind == plan.Host {
		// A compiler names its side files, such as coverage notes, after its output.
		if object := n.Writes[0].File; object.Destination != "" {
			args, targets[object] = plan.Replace(args, "-o", object.Destination), object.Destination
		}
		args = slices.Concat(args, b.paths.prefixMaps(), []string{"-fdebug-prefix-map=" + dir + "=" + stableDir})
	}
	run := command{path: path, name: program, args: args}
	if n.Kind == plan.Nvlink {
		run.env = []string{b.Work.ShortTemp()}
	}
	out, err := b.execute(ctx, n, run)
	n.stdout, n.stderr = strings.ReplaceAll(out.stdout, dir, ""), b.paths.untrim(strings.ReplaceAll(out.stderr, dir, ""))
	for file, target := range targets {
		if info, missing := os.Lstat(target); out.Status != 0 && missing == nil && info.Mode().IsRegular() {
			os.Remove(target)
		} else if file.Destination == "" && missing == nil {
			data, _ := os.ReadFile(target)
			b.artifacts.Store(file, &artifact{path: target, digest: digest.Of(data)})
		} else {
			b.artifacts.Store(file, &artifact{path: target, digest: digest.NewKey("unread").Add(target).Sum()})
		}
	}
	if err != nil {
		return err
	}
	return out.failure()
}

func (b *build) programOf(ctx context.Context, n *node) (string, error) {
	compiler, isArchiver := strings.CutPrefix(n.Program, plan.ArchiverOf)
	if !isArchiver {
		return n.Program, nil
	}
	path, err := b.finder.Locate(compiler)
	if err != nil {
		return "", plan.Unsupportedf("tool-not-started", "%v", err)
	}
	out, err := b.execute(ctx, n, command{path: path, name: compiler, args: []string{"-print-prog-name=ar"}, minor: true})
	return strings.TrimSpace(out.stdout), err
}
