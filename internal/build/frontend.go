package build

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/snapshot"
)

// anyCwd is a name for the current directory that is the same everywhere. cicc takes it from PWD.
const anyCwd = "/proc/self/cwd"

// frontEnd is a run of cudafe++ or cicc.
type frontEnd struct {
	*build
	node   *node
	action *action
	input  *artifact
	args   []string
	// cwd and pwd are set if the output records a directory.
	cwd, pwd string
}

func (b *build) runFrontEnd(ctx context.Context, n *node) error {
	tool, err := b.tool(n)
	if err != nil {
		return err
	}
	port, path := n.Read(".ii"), b.plan.Sources[n.Source]
	f := &frontEnd{build: b, node: n, input: b.artifact(port)}
	source := f.input.source
	name, fullName := neutralSource, neutralSource
	if source.recorded == sourceName {
		name, fullName = b.paths.trim(path), b.paths.trim(b.realPath(path))
	}
	f.args = plan.Replace(plan.Replace(n.Args, "--orig_src_file_name", name), "--orig_src_path_name", fullName)
	f.action = &action{tool: tool, args: b.collapseToolkit(f.args), reads: b.readsOf(n), run: f.run}
	f.action.reads[port.Name] = source.sums
	if source.recorded > nothing {
		b.evidence.tie(b.places()...)
	}
	if source.recorded == lines {
		f.action.args = append(f.action.args, b.paths.trim(path))
	}
	// The stub's markers become the host's debug information.
	stubIsRead := n.Kind == plan.Cicc && len(b.plan.Readers(n.Written(".stub.c").File)) > 0
	f.action.placeFree = source.placeFree && source.recorded == nothing && (!stubIsRead || !b.hostTraits(n.Source).Positional)
	if n.Kind == plan.Cicc && b.recordedBy(n.Step) > nothing {
		if f.cwd, f.pwd = b.Call.Cwd, b.Call.Pwd; b.paths.trimming {
			f.cwd, f.pwd = b.paths.root, anyCwd
		}
		f.action.args = append(f.action.args, f.pwd)
		f.action.volatile = slices.Contains(n.Args, showSource) // it copies lines from the sources themselves
	}
	err = b.reuse(ctx, n, f.action)
	toUser := func(text string) string { return strings.ReplaceAll(b.paths.untrim(text), neutralSource, path) }
	n.stdout, n.stderr = toUser(n.stdout), toUser(n.stderr)
	return err
}

func (b *build) realPath(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	return anchor.Absolute(b.Call.Cwd, path)
}

// collapseToolkit leaves the user's paths as they are, because a device tool may copy them to its output.
func (b *build) collapseToolkit(args []string) []string {
	toolkit := anchor.NewSet(anchor.Anchor{Name: anchor.Toolkit, Dir: b.Call.Toolkit})
	if libdevice := plan.After(args, plan.LibdeviceOption); libdevice != "" {
		return plan.Replace(args, plan.LibdeviceOption, toolkit.Collapse(libdevice))
	}
	return slices.Clone(args)
}

func (f *frontEnd) environment(dir string) []string {
	env := append(mallocTuning(), "TMPDIR="+dir)
	if f.pwd != "" {
		env = append(env, "PWD="+f.pwd)
	}
	return env
}

func (f *frontEnd) run(ctx context.Context, dir string) (output, error) {
	c := command{path: f.action.tool.Path, name: f.node.Program, args: plan.Place(f.args, dir), cwd: f.cwd, env: f.environment(dir)}
	if c.cwd == "" {
		c.cwd = dir
	}
	if request := f.snapshotRequest(dir); request != nil {
		c.shortcut = func(ctx context.Context, watch proc.Watch) (output, bool) { return f.fromSnapshot(ctx, request, watch) }
	}
	out, err := f.executeAnywhere(ctx, f.node, c, f.deviceStage(f.node, c, dir))
	// The name of the directory is an accident.
	forget := strings.NewReplacer(dir, "", snapshot.Dir, "", anyCwd+"/", "")
	out.stdout, out.stderr = forget.Replace(out.stdout), forget.Replace(out.stderr)
	for _, port := range f.node.needed() {
		if data, missing := os.ReadFile(dir + port.Name); err == nil && missing == nil && port != f.node.Written(".ltoir") {
			err = f.clean(port, data, dir)
		}
	}
	return out, err
}

// clean takes out of an output what only this way of running has put there.
func (f *frontEnd) clean(port plan.Port, data []byte, dir string) (err error) {
	cleaned := f.forgetDirs(data, dir)
	if f.input.source.recorded == lines && port != f.node.Written(".stub.c") {
		cleaned, err = f.restoreName(cleaned)
	}
	if err != nil || bytes.Equal(cleaned, data) {
		return err
	}
	return rewrite(dir+port.Name, cleaned)
}

// forgetDirs removes this run's directory from the lines that name files. Nothing else is touched.
func (f *frontEnd) forgetDirs(text []byte, dir string) []byte {
	for _, name := range []string{`"` + dir, `"` + snapshot.Dir, `"` + anyCwd + "/"} {
		if !contains(text, name) {
			continue
		}
		var kept [][]byte
		for line := range bytes.Lines(text) {
			if bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte("\t.file")) && f.pwd == anyCwd && f.paths.trimming {
				line = bytes.Replace(line, []byte(name), []byte(`"`), 1)
			}
			kept = append(kept, line)
		}
		text = bytes.Join(kept, nil)
	}
	return text
}

func (b *build) mayUseBackground() bool {
	return b.Call.Config.Incremental && b.Call.Config.ResidentIdle > 0 && b.Work.CacheError == nil
}

func (f *frontEnd) snapshotRequest(dir string) *snapshot.Request {
	if !f.mayUseBackground() || f.action.tool.Inputs == nil || !filepath.IsAbs(f.action.tool.Path) {
		return nil
	}
	family := f.family("snapshot", f.action.tool, f.args).Add(f.cwd, f.pwd)
	if f.cwd != "" {
		family.Add(snapshot.DirIdentity(f.cwd)) // a directory that was removed and made again is another
	}
	request := &snapshot.Request{
		Family: family.Sum(), Path: f.action.tool.Path, Args: append([]string{f.node.Program}, plan.Place(f.args, snapshot.Dir)...),
		Env: withoutRepeats(slices.Concat(f.env, f.environment(snapshot.Dir))), Cwd: f.cwd,
		FilesDir: strings.TrimSuffix(dir, "/"), Files: map[string]digest.Digest{}, Input: f.node.Read(".ii").Name,
		Prefixes: f.input.source.prefixes,
	}
	for _, port := range f.node.Reads {
		request.Files[port.Name] = f.artifact(port).digest
	}
	recurring := f.recurring(request.Family, request.Prefixes, f.node, func(recurrence) bool { return true })
	request.Recurring, request.Before, request.Shared = recurring.Length, recurring.times-1, recurring.shared
	return request
}

func withoutRepeats(env []string) []string { return (&exec.Cmd{Env: env}).Environ() }

func (f *frontEnd) fromSnapshot(ctx context.Context, request *snapshot.Request, watch proc.Watch) (output, bool) {
	config := f.Call.Config
	result, reused, err := snapshot.Run(ctx, snapshot.Settings{CacheDir: config.Dir, Memory: config.ResidentSize, Idle: config.ResidentIdle}, request, watch)
	take := func(name string) string {
		data, _ := os.ReadFile(filepath.Join(request.FilesDir, name))
		os.Remove(filepath.Join(request.FilesDir, name))
		return string(data)
	}
	out := output{result, take(snapshot.StdoutFile), take(snapshot.StderrFile)}
	if err != nil || result.Ended != 0 {
		// A copy that is still dying keeps its own files.
		entries, _ := os.ReadDir(request.FilesDir)
		for _, entry := range entries {
			if _, given := request.Files[entry.Name()]; !given {
				os.Remove(filepath.Join(request.FilesDir, entry.Name()))
			}
		}
	} else if reused {
		f.node.record.Shortcut = "snapshot"
	}
	return out, err == nil
}
