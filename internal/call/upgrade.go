package call

import (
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
		return file.Program && inputs.ScriptText(c.World.Anchors.Expand(file.Path)) != ""
	})
}
