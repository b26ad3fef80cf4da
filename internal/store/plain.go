package store

import (
	"encoding/binary"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/kernkiln/kernkiln/internal/digest"
)

// A plain item is one that a compiler opens itself, so it is neither framed nor
// compressed. Its checksum is the ordinary item of the same id.
const plainSuffix = ".plain"

// PutPlain saves data for LinkPlain.
func (s *Store) PutPlain(id digest.Digest, data []byte) {
	s.write(s.path(id)+plainSuffix, data)
	s.Put(id, binary.LittleEndian.AppendUint64(nil, xxhash.Sum64(data)))
}

// LinkPlain makes a verified hard link to a plain item, which eviction then cannot take away.
func (s *Store) LinkPlain(id digest.Digest, link string) bool {
	path := s.path(id) + plainSuffix
	if s.dir == "" || os.Link(path, link) != nil {
		return false
	}
	if !s.plainIsSound(id, link) {
		os.Remove(link)
		os.Remove(path)
		return false
	}
	touch(path)
	return true
}

func (s *Store) plainIsSound(id digest.Digest, path string) bool {
	wanted, ok := s.Get(id)
	if !ok || len(wanted) != 8 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := xxhash.New()
	_, err = io.Copy(sum, file)
	return err == nil && sum.Sum64() == binary.LittleEndian.Uint64(wanted)
}
