package build

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/toolchain"
)

// tool identifies one of NVIDIA's programs.
func (b *build) tool(n *node) (*toolchain.Tool, error) {
	return once(b, "tool "+n.Program, func() (*toolchain.Tool, error) {
		var files []string
		if libdevice := plan.After(n.Args, plan.LibdeviceOption); libdevice != "" {
			files = append(files, libdevice)
		}
		tool, err := b.finder.Find(n.Program, files...)
		if err != nil {
			return nil, plan.Unsupportedf("tool-not-started", "%v", err)
		}
		b.evidence.observe(tool.Inputs, n.Program+" was being replaced")
		return tool, nil
	})
}

// hostCompiler asks the step's compiler about itself. Steps whose flags differ only in macros and warnings share the answer.
func (b *build) hostCompiler(ctx context.Context, n *node) (*toolchain.Host, error) {
	if n.Kind == plan.Assemble {
		return b.hostCompiler(ctx, n.after[0])
	}
	_, flags := plan.Extract(n.HostFlags(), "-D", "-U", "-include")
	flags = slices.DeleteFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "-W") && !strings.Contains(flag, ",") })
	return once(b, "host "+n.Program+"\x00"+strings.Join(flags, "\x00"), func() (*toolchain.Host, error) {
		var stopped error
		host, err := b.finder.Host(n.Program, flags, func(path, name string, args, env []string) (string, error) {
			out, err := b.execute(ctx, n, command{path: path, name: name, args: args, env: env, minor: true})
			if out.Ended != 0 {
				stopped = out.failure()
			} else if why, ok := errors.AsType[*plan.Unsupported](err); ok && why.Reason == ReasonNoRoom {
				stopped = err
			}
			return out.stdout + out.stderr, errors.Join(err, out.failure())
		})
		switch {
		case stopped != nil:
			return nil, stopped
		case ctx.Err() != nil:
			return nil, errSkipped
		case err != nil:
			return nil, plan.Unsupportedf("unknown-host-compiler", "%s: %v", n.Program, err)
		}
		b.evidence.observe(host.Inputs, n.Program+" was being replaced")
		return host, nil
	})
}
