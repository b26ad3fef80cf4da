package build

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/call"
)

// paths decides how the user's paths appear in outputs: as spelled, or relative to the project.
type paths struct {
	trimming  bool
	root, cwd string
	libraries []string
	// spelled has the user's own spelling of each trimmed path.
	spelled *sync.Map
}

func newPaths(c *call.Call) paths {
	p := paths{trimming: c.Config.TrimPaths, root: c.Root.Dir, cwd: c.Cwd, spelled: &sync.Map{}}
	for _, dir := range []string{c.Toolkit, "/usr/include", "/usr/lib"} {
		if _, holdsProject := anchor.Under(dir, c.Root.Dir); !holdsProject {
			p.libraries = append(p.libraries, p.trim(dir)+"/")
		}
	}
	return p
}

// isLibrary reports whether a marker names a header of the toolkit or the system.
func (p paths) isLibrary(file string) bool {
	return slices.ContainsFunc(p.libraries, func(dir string) bool { return strings.HasPrefix(file, dir) })
}

// trim makes a path relative to the root or, in a build directory outside the root, to that.
func (p paths) trim(path string) string {
	if !p.trimming {
		return path
	}
	full := anchor.Absolute(p.cwd, path)
	for _, dir := range []string{p.root, p.cwd} {
		if relative, ok := anchor.Under(dir, full); ok && dir != "/" {
			p.spelled.LoadOrStore(relative, path)
			return relative
		}
	}
	return path
}

var placeInMessage = regexp.MustCompile(`(?m)(^|from |of |"|\x1b\[K)([^\n"(:\x1b]+?)(\(\d+\)|:\d|: |:\x1b|")`)

// untrim gives a diagnostic the paths that the user wrote.
func (p paths) untrim(message string) string {
	if !p.trimming {
		return message
	}
	return placeInMessage.ReplaceAllStringFunc(message, func(match string) string {
		parts := placeInMessage.FindStringSubmatch(match)
		for name, lead := parts[2], parts[1]; ; {
			if spelled, ok := p.spelled.Load(name); ok {
				return lead + spelled.(string) + parts[3]
			}
			word, rest, more := strings.Cut(name, " ")
			if !more {
				return match
			}
			name, lead = rest, lead+word+" "
		}
	})
}

// PrefixMaps are the host compiler's flags under KERNKILN_TRIM_PATHS, for a run in the call's directory.
func PrefixMaps(c *call.Call) []string { return newPaths(c).prefixMaps() }

// prefixMaps has the host compiler trim as trim does. Of two maps that match, the later wins.
func (p paths) prefixMaps() []string {
	if !p.trimming {
		return nil
	}
	var maps []string
	if _, inside := anchor.Under(p.root, p.cwd); !inside {
		maps = append(maps, "-fdebug-prefix-map="+p.cwd+"=.", "-ffile-prefix-map="+p.cwd+"/=")
	} else if p.cwd != p.root {
		maps = append(maps, "-fdebug-prefix-map="+p.cwd+"=.")
	}
	if relative, err := filepath.Rel(p.cwd, p.root); err == nil && relative != "." {
		maps = append(maps, "-ffile-prefix-map="+relative+"/=")
	}
	return append(maps, "-fdebug-prefix-map="+p.root+"=.", "-ffile-prefix-map="+p.root+"/=")
}

// anchored makes the relative paths in host flags absolute, for a run in the root.
func (p paths) anchored(flags []string) []string {
	flags = slices.Clone(flags)
	for i := 0; i < len(flags); i++ {
		for _, option := range []string{"-I", "-B", "-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot=", "--sysroot"} {
			value, ok := strings.CutPrefix(flags[i], option)
			if !ok {
				continue
			}
			if value == "" && i+1 < len(flags) {
				i, option, value = i+1, "", flags[i+1]
			}
			if !filepath.IsAbs(value) {
				flags[i] = option + p.cwd + "/" + value
			}
			break
		}
	}
	return flags
}
