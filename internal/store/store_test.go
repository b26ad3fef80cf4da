package store

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kernkiln/kernkiln/internal/digest"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestEveryFlipAndCutIsFound(t *testing.T) {
	id := digest.Of(nil)
	for _, data := range [][]byte{nil, noise(1, 100), bytes.Repeat([]byte("ptx "), 100)} {
		framed := frame(id, data)
		for i := range 8 * len(framed) {
			flipped := slices.Clone(framed)
			flipped[i/8] ^= 1 << (i % 8)
			_, flipPasses := unframe(id, flipped)
			if _, cutPasses := unframe(id, framed[:i/8]); flipPasses || cutPasses {
				t.Fatalf("damage at bit %d of %d bytes was not found", i, len(data))
			}
		}
		if _, ok := unframe(digest.Of([]byte("other")), framed); ok {
			t.Fatal("an item was accepted under another's name")
		}
	}
}

func TestEvictionKeepsWhatIsUsed(t *testing.T) {
	const limit = 10 * 4096
	s, favourite := Open(t.TempDir(), limit), digest.Of(nil)
	s.Put(favourite, []byte("often used"))
	for i := range byte(60) {
		data := noise(i, 100+100*int(i))
		s.Put(digest.Of(data), data)
		if _, ok := s.Get(favourite); !ok {
			t.Fatalf("the item in use was evicted after %d others", i)
		}
		if err := s.Close(); err != nil || s.Usage().Bytes > limit {
			t.Fatalf("after %d items: %+v, %v", i, s.Usage(), err)
		}
	}
}

func TestItemsFromTheFutureGoFirst(t *testing.T) {
	s, future, present := Open(t.TempDir(), 1<<20), digest.Of([]byte("a")), digest.Of([]byte("b"))
	s.Put(future, nil)
	s.Put(present, nil)
	if err := os.Chtimes(s.path(future), time.Time{}, time.Now().AddDate(1, 0, 0)); err != nil {
		t.Fatal(err)
	}
	_, err := s.Trim(4096)
	if _, kept := s.Get(present); err != nil || !kept || s.Usage().Items != 1 {
		t.Fatalf("kept: %v, usage: %+v, error: %v", kept, s.Usage(), err)
	}
}

func TestDamagedPlainItemIsNotLinked(t *testing.T) {
	dir, id := t.TempDir(), digest.Of(nil)
	s := Open(dir, 1<<20)
	s.PutPlain(id, []byte("header"))
	link := filepath.Join(dir, "link")
	if !s.LinkPlain(id, link) {
		t.Fatal("a sound item was not linked")
	}
	if err := os.WriteFile(link, []byte("HEADER"), 0o600); err != nil {
		t.Fatal(err)
	}
	if s.LinkPlain(id, link+"2") {
		t.Fatal("a damaged item was linked")
	}
}

func FuzzFrame(f *testing.F) {
	id := digest.Of(nil)
	f.Add([]byte{})
	f.Add(noise(2, 300))
	f.Add(frame(id, bytes.Repeat([]byte("abc"), 200)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, ok := unframe(id, frame(id, data)); !ok || !bytes.Equal(got, data) {
			t.Fatalf("%q came back as %q", data, got)
		}
		if len(data) < 8 {
			return
		}
		// With a right checksum, the decoder itself is reached.
		signed := slices.Clone(data)
		for i, sum := 0, checksum(id, data[8:]); i < 8; i++ {
			signed[i] = byte(sum >> (8 * i))
		}
		if got, _ := unframe(id, signed); len(got) > maxRatio*len(data) {
			t.Fatalf("%d bytes became %d", len(data), len(got))
		}
	})
}
