package pptext

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"iter"

	"github.com/kernkiln/kernkiln/internal/digest"
)

// Sums identify a text at two levels.
type Sums struct {
	// Tokens is the same for texts that differ only in blank lines and in where their lines are said to be.
	Tokens digest.Digest
	// Exact also covers the file and number of every line.
	Exact digest.Digest
}

// Sum reads a front end's input. In the files for which pinned is true, places count as tokens.
func Sum(text []byte, pinned func(file string) bool) Sums { return sum(Walk(text), pinned) }

// SumHost reads the host compiler's input, leaving out what that compiler skips.
func SumHost(text []byte, pinned func(file string) bool) Sums { return sum(walkLive(text), pinned) }

func sum(lines iter.Seq[*Line], pinned func(string) bool) Sums {
	tokenHash, placeHash := sha256.New(), sha256.New()
	tokens, places := bufio.NewWriterSize(tokenHash, 64<<10), bufio.NewWriterSize(placeHash, 64<<10)
	var file, previous string
	var place []byte
	var state byte
	expected, count, isPinned := -1, 0, false
	for line := range lines {
		if line.IsMarker || line.IsBlank() {
			continue
		}
		count++
		if moved := line.File != file; moved || line.Number != expected {
			place = binary.AppendUvarint(binary.AppendUvarint(append(place[:0], 0), uint64(count)), uint64(line.Number))
			if moved {
				file, isPinned = line.File, pinned != nil && pinned(line.File)
				place = append(append(place, file...), '\n')
			}
			_, _ = places.Write(place) // a hash never fails
			if isPinned {
				_, _ = tokens.Write(place)
			}
		}
		// Without optimisation, gcc adds a nop or not as two statements share a line.
		if line.Number < expected && line.File == previous {
			_, _ = tokens.Write([]byte{2, flag(line.Number == expected-1)})
		}
		expected, previous = line.Number+1, line.File
		// Warnings differ in system headers, and between the source and its headers.
		if now := byte(min(line.Depth, 1)) | flag(line.System)<<1; now != state {
			state = now
			_, _ = tokens.Write([]byte{1, state})
		}
		_, _ = tokens.Write(line.Text)
	}
	_, _ = tokens.Flush(), places.Flush()
	sums := Sums{Tokens: digest.Digest(tokenHash.Sum(nil))}
	sums.Exact = digest.Digest(sha256.Sum256(placeHash.Sum(bytes.Clone(sums.Tokens[:]))))
	return sums
}

func flag(on bool) byte {
	if on {
		return 1
	}
	return 0
}

// Prefix is the leading part of a text.
type Prefix struct {
	Length int
	Digest digest.Digest
}

// closeCuts is the distance under which two prefixes are not worth telling apart.
const closeCuts = 16 << 10

// Prefixes returns the digest of text up to each of the rising offsets, in one pass.
func Prefixes(text []byte, offsets []int) []Prefix {
	hash, from := sha256.New(), 0
	var prefixes []Prefix
	for i, offset := range offsets {
		if offset >= from+closeCuts || offset > from && i == len(offsets)-1 {
			hash.Write(text[from:offset])
			prefixes, from = append(prefixes, Prefix{offset, digest.Digest(hash.Sum(nil))}), offset
		}
	}
	return prefixes
}
