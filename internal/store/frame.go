package store

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/pierrec/lz4/v4"

	"github.com/kernkiln/kernkiln/internal/digest"
)

// An item on disk is: checksum (8 bytes), length of the content (8), method (1), content.
// The checksum covers the item's id too, so a file under the wrong name is damaged.
// LZ4 is used because zstd's start-up alone adds a sixth to a hit.
const (
	headerSize = 17

	stored     = 0
	compressed = 1

	maxBlock = 0x7e000000 // LZ4's limit
	maxRatio = 256        // no LZ4 block expands further
)

func checksum(id digest.Digest, data []byte) uint64 {
	return xxhash.Sum64(data) ^ binary.LittleEndian.Uint64(id[:])
}

func frame(id digest.Digest, data []byte) []byte {
	framed := make([]byte, headerSize+len(data))
	size := 0
	if len(data) <= maxBlock {
		size, _ = lz4.CompressBlock(data, framed[headerSize:], nil) // fails when nothing is gained
	}
	if size > 0 {
		framed[16], framed = compressed, framed[:headerSize+size]
	} else {
		copy(framed[headerSize:], data)
	}
	binary.LittleEndian.PutUint64(framed[8:], uint64(len(data)))
	binary.LittleEndian.PutUint64(framed, checksum(id, framed[8:]))
	return framed
}

func unframe(id digest.Digest, framed []byte) ([]byte, bool) {
	if len(framed) < headerSize || binary.LittleEndian.Uint64(framed) != checksum(id, framed[8:]) {
		return nil, false
	}
	size, content := binary.LittleEndian.Uint64(framed[8:]), framed[headerSize:]
	if framed[16] == stored {
		return content, size == uint64(len(content))
	}
	if size > maxRatio*uint64(len(content)) {
		return nil, false
	}
	data := make([]byte, size)
	n, err := lz4.UncompressBlock(content, data)
	return data, err == nil && n == len(data)
}
