package fatbin

import (
	"bytes"
	"fmt"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// MaxImageSize is the most bytes that one image may have once unpacked.
const MaxImageSize = 1 << 30

// Kind says what an image holds.
type Kind string

// The kinds of image.
const (
	KindCubin Kind = "cubin"
	KindPTX   Kind = "ptx"
	KindLTO   Kind = "lto" // input to link-time optimisation
	KindOther Kind = "other"
)

// Compression says how an image is stored.
type Compression string

// The ways to store an image.
const (
	Uncompressed Compression = ""
	LZ4          Compression = "lz4"
	Zstd         Compression = "zstd"
	// Unsupported is the method of toolkits too old to have LZ4.
	Unsupported Compression = "unsupported"
)

// Image is the code of one translation unit for one architecture.
type Image struct {
	Kind Kind
	Arch Arch
	// Member is the archive member that holds the image, if any.
	// Like Source it is text from the input, and not safe to use as a path.
	Member string
	// Source names the source files, where the compiler recorded them.
	Source string
	// Options are those that PTX or LTO input is to be compiled with, by the driver or the device link.
	Options string
	// Fatbin counts the file's fatbins from 1. It is 0 for a bare cubin or PTX file.
	Fatbin int
	// Prelink marks an input of device linking in a file that also holds linked code.
	Prelink bool
	// Opaque marks an image that the toolkit has obfuscated, as it does compressed LTO input.
	// Its header is as good as any other's, but [Image.Data] fails with [ErrOpaque].
	Opaque      bool
	Compression Compression
	// Size is the length once unpacked, and StoredSize the length in the file.
	Size, StoredSize int64

	payload region
}

// Data returns the unpacked image, in buffer if that has room for Size plus [BufferSlack] bytes.
// PTX comes without the NULs that pad it. Data may be called from many goroutines.
func (m *Image) Data(buffer []byte) ([]byte, error) {
	data, err := m.unpack(buffer)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m, err)
	}
	if m.Kind == KindPTX {
		data = bytes.TrimRight(data, "\x00")
	}
	return data, nil
}

// BufferSlack is the spare room that lets the decompressor copy whole words.
const BufferSlack = 64

// String says where in its file the image is.
func (m *Image) String() string {
	text := fmt.Sprintf("the %s %s", m.Arch, m.Kind)
	if m.Fatbin > 0 {
		text += fmt.Sprintf(" of fatbin %d", m.Fatbin)
	}
	if m.Member != "" {
		text += fmt.Sprintf(" in %q", m.Member)
	}
	return text
}

var (
	packedBuffers = sync.Pool{New: func() any { return new([]byte) }}
	zstdDecoder   = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(min(runtime.GOMAXPROCS(0), maxWorkers)), zstd.WithDecoderLowmem(false),
			zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(MaxImageSize))
	})
)

// No LZ4 block, and no zstd frame, grows by more than these factors.
const (
	maxLZ4Ratio  = 255
	maxZstdRatio = 1 << 15
)

func (m *Image) unpack(buffer []byte) ([]byte, error) {
	if m.Opaque {
		return nil, ErrOpaque
	}
	if max(m.Size, m.StoredSize) > MaxImageSize {
		return nil, corrupt("it claims %d bytes, above the limit of %d", max(m.Size, m.StoredSize), MaxImageSize)
	}
	switch m.Compression {
	case Uncompressed:
		return m.payload.readInto(buffer)
	case Unsupported:
		return nil, fmt.Errorf("%w: its compression is neither LZ4 nor zstd", ErrForeign)
	}
	scratch := packedBuffers.Get().(*[]byte)
	defer packedBuffers.Put(scratch)
	packed, err := m.payload.readInto(*scratch)
	if err != nil {
		return nil, err
	}
	*scratch = packed
	unpack := unpackLZ4
	if m.Compression == Zstd {
		unpack = unpackZstd
	}
	data, err := unpack(packed, buffer, int(m.Size))
	if err != nil {
		return nil, corrupt("its %s data is damaged: %v", m.Compression, err)
	}
	if int64(len(data)) != m.Size {
		return nil, corrupt("it unpacks to %d bytes, but its header says %d", len(data), m.Size)
	}
	return data, nil
}

func unpackLZ4(packed, buffer []byte, size int) ([]byte, error) {
	buffer = sized(buffer, size+BufferSlack)[:size] // never nil, on which the decoder faults
	n, err := lz4.UncompressBlock(packed, buffer)
	return buffer[:max(n, 0)], err
}

func unpackZstd(packed, buffer []byte, size int) ([]byte, error) {
	var frame zstd.Header
	if err := frame.Decode(packed); err != nil {
		return nil, err
	}
	if frame.HasFCS && frame.FrameContentSize != uint64(size) {
		return nil, fmt.Errorf("it holds %d bytes, but the fatbin says %d", frame.FrameContentSize, size)
	}
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(packed, sized(buffer, size+BufferSlack)[:0])
}
