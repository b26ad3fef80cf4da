package plan

import (
	"os"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

const maxResponseFiles = 2000 // gcc's own limit

// expandResponseFiles puts the words of each @file in its place, by gcc's rules.
func (p *Plan) expandResponseFiles(args []string) ([]string, error) {
	count := 0
	for i := 0; i < len(args); i++ {
		path, ok := strings.CutPrefix(args[i], "@")
		if !ok {
			continue
		}
		info, err := os.Stat(path)
		if count++; err != nil || !info.Mode().IsRegular() || count > maxResponseFiles {
			return nil, Unsupportedf("host-flag", "%s cannot be read", args[i])
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, Unsupportedf("host-flag", "%v", err)
		}
		if !slices.Contains(p.ResponseFiles, path) {
			p.ResponseFiles = append(p.ResponseFiles, path)
		}
		args = slices.Replace(args, i, i+1, cmdline.SplitResponseFile(string(text))...)
		i--
	}
	return args, nil
}
