package cache

import (
	"time"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/wire"
)

// Entry is one successful result: of a whole call, of a stage, or of anything else with a key.
type Entry struct {
	// Inputs must hold for the entry to be used. It may be nil.
	Inputs *inputs.Set
	Files  []File
	// Stdout and Stderr are collapsed by anchors.
	Stdout, Stderr string
	// Took is how long the work ran, which is what a hit saves.
	Took time.Duration
	// Note is for whoever made the entry.
	Note string
	// Remote says that the entry has just come from the server. It is not stored.
	Remote bool
}

// File is one output. Its name is a role that the reader checks, never a path to write to.
type File struct {
	Name   string
	Digest digest.Digest
	Size   int64
	// Data is the content, in an entry passed to Put or returned by Get.
	Data []byte
}

// NewFile makes the File for some content.
func NewFile(name string, data []byte) File {
	return File{Name: name, Digest: digest.Of(data), Size: int64(len(data)), Data: data}
}

// File returns the output of that name, or nil.
func (e *Entry) File(name string) *File {
	for i := range e.Files {
		if e.Files[i].Name == name {
			return &e.Files[i]
		}
	}
	return nil
}

// Encode returns the entry without its files' contents.
func (e *Entry) Encode() []byte {
	var w wire.Writer
	w.Strings(e.Stdout, e.Stderr, e.Note)
	w.Int(int(e.Took))
	w.Int(len(e.Files))
	for _, file := range e.Files {
		w.Strings(file.Name, string(file.Digest[:]))
		w.Int(int(file.Size))
	}
	set := e.Inputs
	if set == nil {
		set = &inputs.Set{}
	}
	set.Encode(&w)
	return w.Data
}

// Decode reads what Encode wrote.
func Decode(data []byte) (*Entry, bool) {
	r := wire.NewReader(data)
	e := &Entry{Stdout: r.String(), Stderr: r.String(), Note: r.String(), Took: time.Duration(r.Int())}
	e.Files = make([]File, r.Count())
	for i := range e.Files {
		e.Files[i].Name = r.String()
		copy(e.Files[i].Digest[:], r.String())
		e.Files[i].Size = int64(r.Int())
	}
	e.Inputs = inputs.Decode(r)
	return e, r.Done()
}
