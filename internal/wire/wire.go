// Package wire is the encoding of cache entries: numbers and counted strings.
// A hit decodes thousands of paths, and this does so without allocating; gob and
// JSON each take longer than the rest of the hit.
package wire

import (
	"encoding/binary"
	"unsafe"
)

// Writer appends values to Data.
type Writer struct{ Data []byte }

// Int appends a number that is not negative.
func (w *Writer) Int(n int) { w.Data = binary.AppendUvarint(w.Data, uint64(n)) }

// Bool appends a truth value.
func (w *Writer) Bool(b bool) {
	if b {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Strings appends each string, without a count of them.
func (w *Writer) Strings(texts ...string) {
	for _, text := range texts {
		w.Int(len(text))
		w.Data = append(w.Data, text...)
	}
}

// Reader takes values from data that must not change afterwards. Past a fault it returns zeros.
type Reader struct {
	data   []byte
	failed bool
}

// NewReader reads data.
func NewReader(data []byte) *Reader { return &Reader{data: data} }

// Done reports whether all of the data was read, without a fault.
func (r *Reader) Done() bool { return !r.failed && len(r.data) == 0 }

// Int takes a number.
func (r *Reader) Int() int {
	n, size := binary.Uvarint(r.data)
	if size <= 0 || n > 1<<62 {
		*r = Reader{failed: true}
		return 0
	}
	r.data = r.data[size:]
	return int(n)
}

// Count takes a number of things that follow, and so cannot exceed the bytes left.
func (r *Reader) Count() int {
	n := r.Int()
	if n > len(r.data) {
		*r = Reader{failed: true}
		return 0
	}
	return n
}

// Bool takes a truth value.
func (r *Reader) Bool() bool { return r.Int() != 0 }

// String takes a string.
func (r *Reader) String() string {
	n := r.Count()
	text := unsafe.String(unsafe.SliceData(r.data), n)
	r.data = r.data[n:]
	return text
}
