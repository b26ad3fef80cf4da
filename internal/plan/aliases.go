package plan

import (
	"fmt"
	"path/filepath"
	"strings"
)

// aliases stand in for the user's paths during the dry run. nvcc pastes paths into
// shell commands and comma-separated lists, and adds to their length.
type aliases struct {
	// pairs lists each alias and then what it stands for.
	pairs []string
	// inputs has the alias of each input.
	inputs []string
	// restorer is made once, after the last add: a link has thousands of pairs, and as many arguments.
	restorer *strings.Replacer
}

var shellEscapes = strings.NewReplacer("$", "kernkilndollar", "`", "kernkilngrave")

const aliasDirPrefix = "/kernkilndir"

func (a *aliases) add(path string) string {
	dir, base := filepath.Split(path)
	extension := filepath.Ext(base)
	if !isPlainName(extension) {
		extension = ""
	}
	dirAlias, stemAlias := fmt.Sprintf("%s%d/", aliasDirPrefix, len(a.pairs)), fmt.Sprintf("kernkilnstem%dx", len(a.pairs))
	a.pairs = append(a.pairs, dirAlias, dir, stemAlias, strings.TrimSuffix(base, extension))
	return dirAlias + stemAlias + extension
}

func (a *aliases) addInput(path string) string {
	a.inputs = append(a.inputs, a.add(path))
	return a.inputs[len(a.inputs)-1]
}

func (a *aliases) restore(text string) string {
	if !strings.Contains(text, "kernkiln") {
		return text
	}
	if a.restorer == nil {
		a.restorer = strings.NewReplacer(append([]string{"kernkilndollar", "$", "kernkilngrave", "`"}, a.pairs...)...)
	}
	return a.restorer.Replace(text)
}

func isPlainName(name string) bool {
	return len(name) < 200 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-") == ""
}
