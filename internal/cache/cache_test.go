package cache

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/store"
)

// One key is used in many worlds, while the store evicts. A hit is always that world's result.
func TestHitsBelongToTheirWorld(t *testing.T) {
	items, key := store.Open(t.TempDir(), 1<<20), digest.Of(nil)
	random, hits := rand.New(rand.NewPCG(1, 2)), 0
	for range 400 {
		version := strconv.Itoa(random.IntN(slots + 4))
		c := &Cache{Store: items, World: &inputs.World{Values: map[string]string{"version": version}}}
		if entry, ok := c.Get(key); ok {
			if hits++; string(entry.File("out").Data) != "made from "+version {
				t.Fatalf("version %s got %q", version, entry.File("out").Data)
			}
		} else {
			c.Put(&Entry{Inputs: c.World.Conditions("version"), Files: []File{NewFile("out", []byte("made from "+version))}}, key)
			if _, ok := c.Get(key); !ok {
				t.Fatal("an entry that was just saved is not found")
			}
		}
		if random.IntN(20) == 0 {
			if _, err := items.Trim(int64(random.IntN(20)) * 4096); err != nil {
				t.Fatal(err)
			}
		}
	}
	if hits < 100 {
		t.Fatalf("only %d hits", hits)
	}
}

func sampleEntry() *Entry {
	return &Entry{
		Stdout: "out", Stderr: "warning", Note: "note", Took: time.Second, Files: []File{{Name: "a", Digest: digest.Of(nil), Size: 7}},
		Inputs: &inputs.Set{
			Files: []inputs.File{{Path: "a.h", Digest: digest.Of(nil), Program: true}}, Dirs: []inputs.Dir{{Path: "include"}},
			Conditions: []inputs.Condition{{Name: "$A", Value: "=1"}},
		},
	}
}

func TestOnlyAWholeEntryDecodes(t *testing.T) {
	encoded := sampleEntry().Encode()
	if got, ok := Decode(encoded); !ok || !reflect.DeepEqual(got, sampleEntry()) {
		t.Fatalf("got %+v", got)
	}
	for length := range encoded {
		if _, ok := Decode(encoded[:length]); ok {
			t.Fatalf("the first %d bytes passed for an entry", length)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sampleEntry().Encode())
	f.Add((&Entry{}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		entry, ok := Decode(data)
		if !ok {
			return
		}
		again, ok := Decode(entry.Encode())
		if !ok || string(again.Encode()) != string(entry.Encode()) {
			t.Fatalf("%+v came back as %+v", entry, again)
		}
	})
}
