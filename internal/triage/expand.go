package triage

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// expand returns the source with its macros and conditionals resolved as for the device, or empty.
func (l *lab) expand(ctx context.Context, c command, m method) (text string) {
	c.phase, c.flags = []string{"-E"}, c.flags.withoutOptions("device-c", "device-w").plus("-Xcompiler=-dI")
	l.inTrial(ctx, c, m, func(t *trial) error {
		o, err := t.runWhole()
		if o.succeeded() {
			var preprocessed []byte
			preprocessed, err = os.ReadFile(t.outputPath())
			text = ownText(string(preprocessed), headerPathOf(c.flags))
		}
		return err
	})
	return text
}

var (
	lineMarker = regexp.MustCompile(`^# \d+ "(.*)"(?: ([12])\b)?`)
	// The toolkit's own macros are put back, because people read the result.
	cudaAttribute = regexp.MustCompile(`__attribute__\(\((global|device|host|shared|constant|managed)\)\)`)
)

// ownText keeps from the output of the preprocessor, run with -dI, the user's own code and its includes of others' headers.
func ownText(preprocessed string, path headerPath) string {
	type file struct {
		dir string
		own bool
	}
	var out strings.Builder
	open, entersOwn := []file{{".", true}}, false
	for line := range strings.Lines(preprocessed) {
		current := open[len(open)-1]
		operand, isInclude := strings.CutPrefix(strings.TrimSpace(line), "#include ")
		switch marker := lineMarker.FindStringSubmatch(line); {
		case marker != nil && marker[2] == "1":
			open, entersOwn = append(open, file{filepath.Dir(marker[1]), entersOwn}), false
		case marker != nil && marker[2] == "2" && len(open) > 1:
			open = open[:len(open)-1]
		case marker != nil || !current.own:
		case isInclude:
			operand, _, _ = strings.Cut(operand, " /* clang")
			if entersOwn = path.find(operand, current.dir) != ""; !entersOwn {
				out.WriteString("#include " + operand + "\n")
			}
		default:
			out.WriteString(line)
		}
	}
	return cudaAttribute.ReplaceAllString(out.String(), "__${1}__")
}
