// Package cache finds a result by its key and by the state of its inputs.
package cache

import (
	"slices"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/store"
)

// slots is how many results one key holds, for as many versions of its inputs.
// Each is an item of its own, so that a hit on the newest reads no other.
const slots = 8

// Cache is a store of entries, as seen from one world.
type Cache struct {
	Store *store.Store
	World *inputs.World
}

func slotID(key digest.Digest, slot int) digest.Digest {
	key[0] ^= byte(slot)
	return key
}

// Get returns an entry for key whose inputs hold, with the contents of its files.
func (c *Cache) Get(key digest.Digest) (*Entry, bool) {
	for slot := range slots {
		id := slotID(key, slot)
		entry, ok := c.read(id)
		if !ok {
			continue
		}
		holds, refresh := c.World.Holds(entry.Inputs)
		if !holds || !c.load(entry) {
			continue
		}
		if refresh {
			c.Store.Put(id, entry.Encode())
		}
		return entry, true
	}
	return nil, false
}

// Newest returns the last entry put under key, without its files and whether or not its inputs hold.
func (c *Cache) Newest(key digest.Digest) (*Entry, bool) { return c.read(key) }

func (c *Cache) read(id digest.Digest) (*Entry, bool) {
	data, ok := c.Store.Get(id)
	if !ok {
		return nil, false
	}
	return Decode(data)
}

func (c *Cache) load(entry *Entry) bool {
	for i := range entry.Files {
		file := &entry.Files[i]
		var ok bool
		if file.Data, ok = c.Store.Get(file.Digest); !ok {
			return false
		}
	}
	return true
}

// Put saves an entry under each of the keys.
func (c *Cache) Put(entry *Entry, keys ...digest.Digest) {
	for _, file := range entry.Files {
		if _, sound := c.Store.Get(file.Digest); !sound {
			c.Store.Put(file.Digest, file.Data)
		}
	}
	encoded := entry.Encode()
	for _, key := range keys {
		if entry.Inputs != nil {
			c.demoteNewest(key)
		}
		c.Store.Put(key, encoded)
	}
}

// demoteNewest moves the first slot's entry to the slot that was used least recently.
func (c *Cache) demoteNewest(key digest.Digest) {
	newest, ok := c.Store.Get(key)
	if !ok {
		return
	}
	var ids []digest.Digest
	for slot := 1; slot < slots; slot++ {
		ids = append(ids, slotID(key, slot))
	}
	c.Store.Put(slices.MinFunc(ids, func(a, b digest.Digest) int { return c.Store.Used(a).Compare(c.Store.Used(b)) }), newest)
}
