package pptext

import (
	"bytes"
	"strings"
)

// Text is a source's preprocessed text, in the form that the front ends are given.
// Its head, the leading includes, says nothing of the source's name or comments, so
// that the work done on it can serve other files and later versions of this one.
type Text struct {
	Data []byte
	// Body is the offset at which the head ends.
	Body int
	// Cuts are the places in the head at which an include of the source itself has ended.
	Cuts    []Cut
	Headers []Header
}

// Cut is a place in the head, and how many of the Headers came before it.
type Cut struct{ Offset, Headers int }

// Header is an included file.
type Header struct {
	Path   string
	System bool
	// Bytes is how much text its first inclusion brought, and Depth is 1 if the source itself included it.
	Bytes, Depth int
}

// Naming says which names a Text is to hold.
type Naming struct {
	// Head, if set, replaces the source's name within the head.
	Head string
	// Rename, if set, is applied to every path.
	Rename func(path string) string
	// Verbatim leaves the text as the preprocessor wrote it.
	Verbatim bool
}

// Canonical rewrites a preprocessor's output. Every token keeps its file and line.
func Canonical(raw []byte, naming Naming) *Text {
	c := canonicalizer{naming: naming, text: &Text{Data: make([]byte, 0, len(raw)+1024), Body: -1}, seen: map[string]bool{}, renamed: map[string]string{}}
	for line := range Walk(raw) {
		if line.Offset == 0 {
			c.source = line.File
		}
		c.noteHeader(line)
		if c.text.Body < 0 {
			c.addToHead(line)
		} else {
			c.add(line)
		}
	}
	if c.text.Body < 0 {
		c.text.Body = len(c.text.Data)
	}
	if naming.Verbatim {
		c.text.Data, c.text.Body, c.text.Cuts = raw, 0, nil
	}
	return c.text
}

type canonicalizer struct {
	naming  Naming
	text    *Text
	source  string
	seen    map[string]bool
	renamed map[string]string
	open    []openHeader
	// elsewhere says that the last marker written named a file other than the source.
	elsewhere bool
}

type openHeader struct{ index, offset int }

func (c *canonicalizer) noteHeader(line *Line) {
	headers := &c.text.Headers
	switch {
	case line.Enters && (c.seen[line.File] || isPseudoFile(line.File)):
		c.open = append(c.open, openHeader{index: -1})
	case line.Enters:
		c.seen[line.File] = true
		c.open = append(c.open, openHeader{len(*headers), line.Offset})
		*headers = append(*headers, Header{Path: Unescape(line.File), System: line.System, Depth: line.Depth})
	case line.Leaves && len(c.open) > 0:
		last := c.open[len(c.open)-1]
		if c.open = c.open[:len(c.open)-1]; last.index >= 0 {
			(*headers)[last.index].Bytes = line.Offset - last.offset
		}
	}
}

func (c *canonicalizer) addToHead(line *Line) {
	t := c.text
	switch {
	case line.Depth > 0 || line.IsMarker && isPseudoFile(line.File):
		c.add(line)
		c.elsewhere = true
	case line.IsMarker && line.File == c.source:
		if line.Leaves {
			t.Data = AppendMarker(t.Data, 1, c.headName(), " 2")
		} else if line.Offset == 0 || c.elsewhere {
			t.Data = AppendMarker(t.Data, 1, c.headName(), "")
		} else {
			return
		}
		if c.elsewhere = false; line.Offset > 0 {
			t.Cuts = append(t.Cuts, Cut{len(t.Data), len(t.Headers)})
		}
	case line.IsMarker && strings.HasSuffix(line.File, "//"): // gcc's note of its directory, which no front end reads
	case line.IsMarker:
		t.Body = len(t.Data)
		c.add(line)
	case line.IsBlank():
	default:
		if !bytes.HasPrefix(line.Text, []byte("#pragma")) {
			t.Body = len(t.Data)
		}
		flags := ""
		if line.System {
			flags = " 3"
		}
		t.Data = append(AppendMarker(t.Data, line.Number, c.rename(line.File), flags), line.Text...)
	}
}

func (c *canonicalizer) headName() string {
	if c.naming.Head != "" {
		return c.naming.Head
	}
	return c.rename(c.source)
}

func (c *canonicalizer) add(line *Line) {
	if line.IsMarker && c.naming.Rename != nil && bytes.IndexByte(line.Text, '"') >= 0 {
		c.text.Data = AppendMarker(c.text.Data, line.Number, c.rename(line.File), line.flags())
	} else {
		c.text.Data = append(c.text.Data, line.Text...)
	}
}

func (c *canonicalizer) rename(file string) string {
	if c.naming.Rename == nil || isPseudoFile(file) {
		return file
	}
	renamed, ok := c.renamed[file]
	if !ok {
		renamed = Escape(c.naming.Rename(Unescape(file)))
		c.renamed[file] = renamed
	}
	return renamed
}

// Paths lists the files that a preprocessed text includes, each once.
func Paths(raw []byte) []string {
	var paths []string
	seen := map[string]bool{}
	for line := range Walk(raw) {
		if line.Enters && !seen[line.File] && !isPseudoFile(line.File) {
			paths, seen[line.File] = append(paths, Unescape(line.File)), true
		}
	}
	return paths
}
