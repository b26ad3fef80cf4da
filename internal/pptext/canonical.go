package pptext

import (
	"bytes"
	"cmp"
)

// Text is a source's preprocessed text, in the form that the front ends are given. Its head,
// the leading includes, names only the files that have tokens, and each only from its first.
// So a.cu through a.cuh and b.cu through b.cuh have the same head up to the end of the header
// that both include first, and the work done on it can serve both. Its markers follow from the tokens' places alone.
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
	// copying is the depth of the outermost include that the head has opened, or 0, and shown is that of the innermost.
	copying, shown int
	// at is the place of the next line that is added to the head.
	at place
}

type place struct {
	file   string
	number int
	system bool
}

type openFile struct {
	file          string
	offset        int
	system, first bool
}

func (c *canonicalizer) noteHeader(line *Line) {
	switch {
	case line.Enters:
		_, seen := c.index[line.File]
		first := !seen && !isPseudoFile(line.File)
		c.open = append(c.open, openFile{line.File, line.Offset, line.System, first})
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
		t.Cuts, c.copying, c.shown, c.at = append(t.Cuts, len(t.Data)), 0, 0, place{}
	case line.Depth < c.shown:
		c.mark(place{line.File, line.Number, line.System}, " 2")
		c.shown = line.Depth
	case !line.IsMarker && !line.IsBlank():
		if c.copying == 0 && line.Depth > 0 {
			c.copying, c.shown = line.Depth, line.Depth-1
		} else if c.copying == 0 && !bytes.HasPrefix(line.Text, []byte("#pragma")) {
			t.Body, c.at = len(t.Data), place{}
		}
		for ; c.shown < line.Depth; c.shown++ {
			entered := c.open[c.shown]
			c.mark(place{entered.file, 1, entered.system}, " 1")
			c.notePart(entered.file)
		}
		const blanks = "\n\n\n\n\n\n\n\n"
		if gap := line.Number - c.at.number; gap >= 0 && gap <= len(blanks) && line.File == c.at.file && line.System == c.at.system {
			t.Data = append(t.Data, blanks[:gap]...)
		} else {
			c.mark(place{line.File, line.Number, line.System}, "")
		}
		t.Data, c.at.number = append(t.Data, line.Text...), line.Next
	}
}

func (c *canonicalizer) mark(at place, flags string) {
	if c.at = at; at.system {
		flags += " 3"
	}
	c.text.Data = AppendMarker(c.text.Data, at.number, c.rename(at.file), flags)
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
