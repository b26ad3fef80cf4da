package fatbin

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

var le = binary.LittleEndian

// region is a part of a file. All reads go through it, so none can be larger than the file.
type region struct {
	source     io.ReaderAt
	base, size uint64
}

func (r region) slice(offset, size uint64, what string) (region, error) {
	if offset > r.size || size > r.size-offset {
		return region{}, fmt.Errorf("%w: %s takes %d bytes at offset %d, but the data ends at %d", ErrTruncated, what, size, r.base+offset, r.base+r.size)
	}
	return region{r.source, r.base + offset, size}, nil
}

// read returns bytes that the caller must not change.
func (r region) read(offset, size uint64, what string) ([]byte, error) {
	part, err := r.slice(offset, size, what)
	if err != nil {
		return nil, err
	}
	if size > MaxImageSize {
		return nil, corrupt("%s claims %d bytes, above the limit of %d", what, size, MaxImageSize)
	}
	if data, ok := r.source.(memory); ok {
		return data[part.base:][:size:size], nil
	}
	return part.readInto(nil)
}

// readInto reads the whole region, into buffer if that is large enough.
func (r region) readInto(buffer []byte) ([]byte, error) {
	buffer = sized(buffer, int(r.size))
	if n, err := r.source.ReadAt(buffer, int64(r.base)); n < len(buffer) {
		return nil, fmt.Errorf("reading %d bytes at offset %d: %w", r.size, r.base, err)
	}
	return buffer, nil
}

func sized(buffer []byte, size int) []byte {
	if cap(buffer) < size {
		return make([]byte, size)
	}
	return buffer[:size]
}

// memory is a source that region.read need not copy from.
type memory []byte

func (m memory) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(m).ReadAt(p, offset)
}

// cString is data up to its first NUL.
func cString(data []byte) []byte {
	text, _, _ := bytes.Cut(data, []byte{0})
	return text
}
