package build

import (
	"context"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/remote"
)

// hostStage puts the headers into the host text, and returns the run of cc1plus that is left, or nil if a worker's could
// give other assembly text. That moves the tokens of macros, which matters to debug information and, by a nop, to code
// that is not optimised. Any trouble is left for the local compile to meet.
func (h *hostCompile) hostStage(ctx context.Context, dir string) *remote.Stage {
	n := h.node
	if !h.paysToSend(n) || !h.Remote.ExecutesHost() || h.history.Steps[n.id()].Noisy || !slices.Contains(n.Args, "-S") ||
		h.host.IsClang || h.host.Inputs == nil || h.traits.Positional || contains(h.text, "GCC optimize") {
		return nil
	}
	gcc := func(args ...string) (string, bool) {
		out, err := h.execute(ctx, n, command{path: h.host.Path, name: n.Program, args: slices.Concat(h.flags, args), cwd: h.cwd, minor: true})
		return out.stdout + out.stderr, err == nil && out.Status == 0
	}
	const preprocessed = ownPrefix + "host.ii"
	planned, ok := gcc("-###", "-S", "-x", "c++-cpp-output", preprocessed, "-o", n.Writes[0].Name)
	stage := h.newStage(n, &h.host.Tool, dir)
	if stage.Args = h.host.ProperArgs(planned); !ok || !optimises(stage.Args) {
		return nil
	}
	if said, ok := gcc("-E", dir+n.Read(".cudafe1.cpp").Name, "-o", dir+preprocessed); !ok || said != "" {
		return nil
	}
	stage.Tool, stage.Companions, stage.Inputs, stage.OfHost = h.host.Proper[0], h.host.Proper[1:], []string{preprocessed}, true
	return stage
}

func optimises(args []string) bool {
	for _, arg := range slices.Backward(args) {
		if level, ok := strings.CutPrefix(arg, "-O"); ok {
			return level != "g" && !strings.HasPrefix(level, "0")
		}
	}
	return false
}
