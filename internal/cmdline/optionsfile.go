package cmdline

import (
	"os"
	"path/filepath"
	"strings"
)

// Limits on options files, far above what builds write.
const (
	maxNesting     = 16
	maxOptionBytes = 16 << 20
)

func (p *parser) variable(name string) {
	if text := os.Getenv(name); strings.ContainsAny(text, "\"\\\n\r\t") {
		p.verbatim("$"+name, text, 0)
	} else {
		p.words(strings.Fields(text), "", 0)
	}
}

func (p *parser) file(path, within string, depth int) {
	if p.dir != "" && !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, path)
	}
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		p.problem("the options file %s can be read only once", path)
		return
	} else if err == nil {
		p.bytesRead += int(info.Size()) + 1024
	}
	if depth == maxNesting || p.bytesRead > maxOptionBytes {
		p.problem("options files nest deeper than %d, or hold more than %d MiB", maxNesting, maxOptionBytes>>20)
		return
	}
	data, err := os.ReadFile(path)
	if err != nil {
		p.problem("%w", err)
		return
	}
	words, plain := splitOptionsFile(string(data))
	switch {
	case within != "":
		p.command.Verbatim[within] += "\x00" + string(data)
		p.words(words, within, depth+1)
	case plain:
		p.words(words, "", depth+1)
	default:
		p.verbatim(path, string(data), depth+1)
	}
}

func (p *parser) verbatim(name, text string, depth int) {
	if p.command.Verbatim == nil {
		p.command.Verbatim = map[string]string{}
	}
	if _, twice := p.command.Verbatim[name]; twice || strings.ContainsAny(name, `,"\`) {
		p.problem("the options file %s cannot be passed on", name)
	}
	p.command.Verbatim[name] = text
	words, _ := splitOptionsFile(text)
	p.words(words, name, depth)
}

// splitOptionsFile also reports whether the words are certain. nvcc strips quotes and
// backslashes in an options file twice, and differently from its command line.
func splitOptionsFile(text string) (words []string, plain bool) {
	plain, quoted := !strings.ContainsAny(text, "\\\x00"), true
	for part := range strings.SplitSeq(text, `"`) {
		quoted = !quoted
		plain = plain && (!quoted || !strings.ContainsAny(part, ",\n"))
	}
	return splitFile(text, `"`, " \t\r\n"), plain && !quoted
}
