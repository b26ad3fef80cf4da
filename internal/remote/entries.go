package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/portable"
	"github.com/kernkiln/kernkiln/internal/remote/reapi"
)

const (
	// maxCandidates is how many entries one key holds, for as many versions of the headers.
	maxCandidates = 8
	// maxGuess is how many bytes of files are fetched before it is known which entry holds. That saves a round trip.
	maxGuess = 8 << 20
)

var errMalformed = errors.New("it holds a result that does not fit the command")

func keyOf(key digest.Digest) reapi.Key {
	return reapi.Key{Words: []string{"kernkiln-entry", portable.Format, key.String()}, Inline: []string{blobName(0, 0), blobName(0, 1), blobName(0, 2)}}
}

// candidate is an encoded entry and then its files. Every blob is an output of
// the action result, so that the server keeps them for as long as it keeps that.
type candidate []reapi.Ref

func blobName(candidate, blob int) string { return fmt.Sprintf("%d.%d", candidate, blob) }

// candidatesIn returns the newest first.
func candidatesIn(files reapi.Files) []candidate {
	var candidates []candidate
	for i := range maxCandidates {
		var found candidate
		for ref, ok := files[blobName(i, 0)]; ok; ref, ok = files[blobName(i, len(found))] {
			found = append(found, ref)
		}
		if found != nil {
			candidates = append(candidates, found)
		}
	}
	return candidates
}

// Find returns an entry whose inputs hold, under the first key that has one, and that key's index.
func (s *Server) Find(ctx context.Context, keys ...digest.Digest) (*cache.Entry, int) {
	if !s.usable(connection) {
		return nil, 0
	}
	var entry *cache.Entry
	var index int
	client, err := s.client()
	if err == nil {
		go s.checker.Known()
		entry, index, err = (&search{client: client, holds: func(e *cache.Entry) bool { return s.checker.Holds(e.Inputs) }}).find(ctx, keys...)
	}
	if err != nil {
		s.fail(ctx, connection, err)
	}
	if ctx.Err() == nil {
		s.succeeded(connection)
	}
	return entry, index
}

// search is one look-up.
type search struct {
	client *reapi.Client
	// holds is asked about each candidate, with those of its files that have come.
	holds func(*cache.Entry) bool
	got   reapi.Downloads
}

func (s *search) find(ctx context.Context, keys ...digest.Digest) (*cache.Entry, int, error) {
	var group errgroup.Group
	results := make([]reapi.Files, len(keys))
	ask := func(i int) (err error) {
		results[i], err = s.client.Result(ctx, keyOf(keys[i]), &s.got)
		return err
	}
	for i := 1; i < len(keys); i++ {
		group.Go(func() error { return ask(i) })
	}
	if err := cmp.Or(ask(0), group.Wait()); err != nil {
		return nil, 0, err
	}
	for i, files := range results {
		if entry, err := s.choose(ctx, candidatesIn(files)); entry != nil || err != nil {
			return entry, i, err
		}
	}
	return nil, 0, nil
}

func (s *search) choose(ctx context.Context, candidates []candidate) (*cache.Entry, error) {
	var wanted []reapi.Ref
	var guessed int64
	for _, c := range candidates {
		wanted = append(wanted, c[0])
		for _, file := range c[1:] {
			if guessed += file.Size; guessed <= maxGuess {
				wanted = append(wanted, file)
			}
		}
	}
	if err := s.client.Download(ctx, &s.got, wanted...); err != nil {
		return nil, err
	}
	var damage error
	for _, c := range candidates {
		entry, err := s.open(ctx, c)
		if entry != nil || errors.Is(err, reapi.ErrUnreachable) {
			return entry, err
		} else if damage == nil {
			damage = err
		}
	}
	return nil, damage
}

// open returns a candidate with its files, if its inputs hold.
func (s *search) open(ctx context.Context, c candidate) (*cache.Entry, error) {
	encoded, err := s.got.Get(c[0])
	if err != nil {
		return nil, err
	}
	entry, ok := cache.Decode(encoded)
	if !ok || !slices.Equal(refsOf(entry), c[1:]) {
		return nil, errMalformed
	}
	for i := range entry.Files {
		entry.Files[i].Data, _ = s.got.Get(c[1+i]) // it is asked for again if the entry holds
	}
	if !s.holds(entry) {
		return nil, nil
	}
	if err := s.client.Download(ctx, &s.got, c[1:]...); err != nil {
		return nil, err
	}
	for i := range entry.Files {
		if entry.Files[i].Data, err = s.got.Get(c[1+i]); err != nil {
			return nil, err
		}
	}
	entry.Remote = true
	return entry, nil
}

func refsOf(entry *cache.Entry) []reapi.Ref {
	var refs []reapi.Ref
	for _, file := range entry.Files {
		refs = append(refs, reapi.Ref{Digest: file.Digest, Size: file.Size})
	}
	return refs
}

var errGone = errors.New("a result has left the local cache")

// publish makes an entry the newest under its key. Of two machines that do so at once,
// one may lose its entry, which costs a miss.
func (s *Server) publish(ctx context.Context, client *reapi.Client, u upload) error {
	entry, ok := cache.Decode(u.entry)
	if !ok {
		return errGone
	}
	blobs := []reapi.Blob{reapi.BlobOf(u.entry)}
	for _, ref := range refsOf(entry) {
		blobs = append(blobs, reapi.Blob{Ref: ref, Load: func() ([]byte, error) {
			if data, ok := s.cache.Store.Get(ref.Digest); ok {
				return data, nil
			}
			return nil, errGone
		}})
	}
	candidates := []candidate{append(candidate{blobs[0].Ref}, refsOf(entry)...)}
	if len(entry.Inputs.Files) > 0 {
		others, err := soundCandidates(ctx, client, u.key)
		if err != nil {
			return err
		}
		candidates = append(candidates, slices.DeleteFunc(others, func(other candidate) bool { return other[0] == blobs[0].Ref })...)
	}
	files := reapi.Files{}
	for i, c := range candidates[:min(len(candidates), maxCandidates)] {
		for j, ref := range c {
			files[blobName(i, j)] = ref
		}
	}
	return client.SetResult(ctx, keyOf(u.key), files, blobs)
}

// soundCandidates leaves out those with an evicted blob, for which a server would hide the whole result.
func soundCandidates(ctx context.Context, client *reapi.Client, key digest.Digest) ([]candidate, error) {
	files, err := client.Result(ctx, keyOf(key), nil)
	if errors.Is(err, reapi.ErrCorrupt) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	missing, err := client.Missing(ctx, slices.Collect(maps.Values(files)))
	return slices.DeleteFunc(candidatesIn(files), func(c candidate) bool {
		return slices.ContainsFunc(c, func(ref reapi.Ref) bool { return missing[ref] })
	}), err
}
