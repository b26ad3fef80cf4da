package call

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/inputs"
)

// revision ends the note of a whole call's entry. One without it was stored
// with no regard to the flags that a wrapper script adds, or to some spellings of others.
const revision = 1

// outdated reports whether an entry of an earlier revision could be wrong. The call is then built again, from its stages.
func (c *Call) outdated(entry *cache.Entry) bool {
	for _, arg := range c.Command.Args {
		forHost := arg.Is("compiler-options") || arg.Option == nil && !arg.IsInput()
		flags := strings.Join(arg.Words, " ")
		if arg.Option != nil {
			flags = arg.Value
		}
		if forHost && slices.ContainsFunc([]string{"--", "native", "-g", "-S", "@"}, func(part string) bool { return strings.Contains(flags, part) }) {
			return true
		}
	}
	return slices.ContainsFunc(entry.Inputs.Files, func(file inputs.File) bool {
		return file.Program && scriptText(c.World.Anchors.Expand(file.Path)) != ""
	})
}

// scriptText returns the start of a script, or nothing for any other file.
func scriptText(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	if start, _ := io.ReadAll(io.LimitReader(file, 4096)); strings.HasPrefix(string(start), "#!") {
		return string(start)
	}
	return ""
}
