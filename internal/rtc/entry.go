package rtc

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/rtc/message"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// Fields that a stored reply has beside the worker's.
const (
	scratchField = "scratch-dir"
	datesField   = "dates"
)

// getMessage returns no fields on a miss.
func getMessage(c *cache.Cache, key digest.Digest) (*cache.Entry, message.Fields) {
	entry, ok := c.Get(key)
	if !ok || len(entry.Files) != 1 {
		return nil, nil
	}
	fields, _ := message.Read(bytes.NewReader(entry.Files[0].Data))
	return entry, fields
}

func putMessage(c *cache.Cache, key digest.Digest, fields message.Fields, entry cache.Entry) {
	entry.Files = []cache.File{cache.NewFile("message", fields.Encode())}
	c.Put(&entry, key)
}

func (k *call) lookUp(key digest.Digest) (*cache.Entry, message.Fields) {
	entry, reply := getMessage(k.cache, key)
	if !k.datesHold(reply.Text(datesField)) {
		return nil, nil
	}
	return entry, reply
}

func (k *call) changeSince(key digest.Digest) string {
	if entry, ok := k.cache.Newest(key); ok {
		for change := range k.cache.World.Changes(entry.Inputs) {
			return strings.TrimPrefix(change, k.Dir+relativeMark+"/")
		}
	}
	return ""
}

func (k *call) save(t *options.Translation, e *exchange, scratch *scratch, started time.Time, took time.Duration) error {
	read, err := k.headersRead(e.lines)
	if err != nil {
		return err
	}
	if <-k.nvrtc.identified; k.nvrtc.files == nil {
		return errors.New("libnvrtc changed while it was loaded")
	}
	namesItself, err := k.builtinMacros(t, read)
	if err != nil {
		return err
	}
	if scratch != nil && (namesItself || scratch.shows(t, e.reply, read)) {
		scratch = nil
	}
	set, err := k.recordInputs(t, read, scratch != nil, started)
	if err != nil {
		return err
	}
	stored := slices.Clone(e.reply)
	if scratch != nil {
		stored.Add(scratchField, scratch.dir)
	}
	if t.Debug() {
		stored.Add(datesField, k.dates(e.reply, read))
	}
	putMessage(k.cache, k.keys(t, scratch)[0], stored, cache.Entry{Inputs: set, Took: took})
	return nil
}

// keys are those under which the result may be, the widest first.
func (k *call) keys(t *options.Translation, scratch *scratch) []digest.Digest {
	key := func(name ...string) digest.Digest {
		key := digest.NewKey(format).AddDigest(k.nvrtc.identity).Add(name...).Add(k.Source)
		key.Add(k.HeaderNames...).Add(k.HeaderTexts...).Add(k.Expressions...).Add(t.Args()...)
		if t.Debug() {
			key.Add(k.Dir)
		}
		return key.Sum()
	}
	if scratch != nil {
		return []digest.Digest{key(scratch.shape...), key(k.Name)}
	}
	return []digest.Digest{key(k.Name)}
}
