package pptext

import (
	"bytes"
	"cmp"
)

// Text is a source's preprocessed text, in the form that the front ends are given. Its head,
// the leading includes, names only the files that have tokens, and each only from its first.
// So a.cu through a.cuh and b.cu through b.cuh have the same head up to the end of the header
// that both include first, and the work done on it can serve both.
type Text struct {
	Data []byte
	// Body is the offset at which the head ends.
	Body int
	// Cuts are the offsets in the head at which no include is open.
	Cuts    []int
	Headers []Header
}

// Header is an included file.
type Header struct {
	Path   string
	System bool
	// Bytes is how much text its first inclusion brought, and Depth is 1 if the source itself included it.
	Bytes, Depth int
	// Part counts from 1 the stretch between cuts in which it first has a marker; it is 0 for none.
	Part int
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
	c := canonicalizer{naming: naming, text: &Text{Data: make([]byte, 0, len(raw)+1024), Body: -1}, index: map[string]int{}, renamed: map[string]string{}}
	for line := range Walk(raw) {
		if line.Offset == 0 {
			c.headName = cmp.Or(naming.Head, c.rename(line.File))
			c.text.Data = AppendMarker(c.text.Data, 1, c.headName, "")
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
	naming   Naming
	text     *Text
	headName string
	// index finds each file among the text's Headers.
	index   map[string]int
	renamed map[string]string
	open    []openFile
	// copying is the depth of the include that is being copied whole, or 0.
	copying int
}

type openFile struct {
	file, flags string
	offset      int
	first       bool
}

func (c *canonicalizer) noteHeader(line *Line) {
	switch {
	case line.Enters:
		_, seen := c.index[line.File]
		first := !seen && !isPseudoFile(line.File)
		c.open = append(c.open, openFile{line.File, line.flags(), line.Offset, first})
		if first {
			c.index[line.File] = len(c.text.Headers)
			c.text.Headers = append(c.text.Headers, Header{Path: Unescape(line.File), System: line.System, Depth: line.Depth})
		}
	case line.Leaves && len(c.open) > 0:
		last := c.open[len(c.open)-1]
		if c.open = c.open[:len(c.open)-1]; last.first {
			c.text.Headers[c.index[last.file]].Bytes = line.Offset - last.offset
		}
	}
}

func (c *canonicalizer) notePart(file string) {
	if i, ok := c.index[file]; ok && c.text.Headers[i].Part == 0 {
		c.text.Headers[i].Part = len(c.text.Cuts) + 1
	}
}

func (c *canonicalizer) addToHead(line *Line) {
	t := c.text
	switch {
	case line.Depth < c.copying:
		t.Data = AppendMarker(t.Data, 1, c.headName, " 2")
		t.Cuts, c.copying = append(t.Cuts, len(t.Data)), 0
	case c.copying > 0:
		if c.add(line); line.Enters {
			c.notePart(line.File)
		}
	case !line.IsMarker && !line.IsBlank():
		if line.Depth > 0 {
			entered := c.open[len(c.open)-1]
			t.Data, c.copying = AppendMarker(t.Data, 1, c.rename(entered.file), entered.flags), line.Depth
			c.notePart(entered.file)
		} else if !bytes.HasPrefix(line.Text, []byte("#pragma")) {
			t.Body = len(t.Data)
		}
		flags := ""
		if line.System {
			flags = " 3"
		}
		t.Data = append(AppendMarker(t.Data, line.Number, c.rename(line.File), flags), line.Text...)
	}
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
