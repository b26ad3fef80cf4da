package relay

import (
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/portable"
	"github.com/kernkiln/kernkiln/internal/store"
	"github.com/kernkiln/kernkiln/internal/wire"
)

// Find returns the entry under a key for which holds is true, with files whose digests have been checked, or nil.
type Find func(key digest.Digest, holds func(*cache.Entry) bool) (*cache.Entry, error)

// Server is the relay's own side.
type Server struct {
	config      *config.Config
	credentials digest.Digest
	find        Find
	known       atomic.Pointer[inputs.Lender]
}

// NewServer starts from the stamps that the cache has.
func NewServer(cfg *config.Config, find Find) *Server {
	s := &Server{config: cfg, credentials: Credentials(cfg.Remote), find: find}
	s.known.Store(portable.NewChecker(s.openCache("")).Known())
	return s
}

func (s *Server) openCache(toolkit string) *cache.Cache {
	items := store.Open(s.config.Dir, s.config.MaxSize)
	return &cache.Cache{Store: items, World: &inputs.World{Anchors: anchor.NewSet(anchor.Anchor{Name: anchor.Toolkit, Dir: toolkit}), Store: items}}
}

// callerPatience is how long a call may take to check an entry, which may mean hashing every file of its project.
const callerPatience = time.Minute

// lookUp is one call's question.
type lookUp struct {
	link
	local *cache.Cache
	sweep *inputs.Sweep
	// checked are the parts of the last offer's inputs, and costly says that some of their files had to be read.
	checked []*inputs.Set
	costly  bool
	// sentFiles says that its files went with it.
	sentFiles bool
}

// Serve answers one call. An error says that this relay is of no more use; a call that goes away is none.
func (s *Server) Serve(connection *os.File) error {
	l := &lookUp{link: link{connection, callerPatience}}
	kind, data, err := l.receive()
	question := wire.NewReader(data)
	var credentials, key, localKey digest.Digest
	for _, part := range []*digest.Digest{&credentials, &key, &localKey} {
		copy(part[:], question.String())
	}
	if l.local = s.openCache(question.String()); err != nil || kind != query || !question.Done() {
		return nil
	} else if credentials != s.credentials {
		return errors.New("the credentials have changed")
	}
	l.sweep = s.known.Load().Sweep(l.local.World.Anchors)
	defer l.sweep.Stop()
	entry, err := s.find(key, l.offer)
	if err != nil {
		return err
	} else if entry == nil {
		_ = l.send(miss, nil) // the call has gone
		return nil
	}
	if !l.sentFiles {
		_ = l.sendAll(appendFiles(nil, entry)) // likewise
	}
	_, _, _ = l.receive() // until the call has gone, since on few cores the storing would slow it
	s.keep(l, localKey, entry)
	return nil
}

// offer checks an entry's system files, and asks the call about the rest.
func (l *lookUp) offer(entry *cache.Entry) bool {
	swept, system, own := l.sweep.Divide(entry.Inputs)
	holds, costly := l.local.World.Holds(system)
	if !holds {
		return false
	}
	offered := *entry
	offered.Inputs = own
	messages := appendMessage(nil, offer, offered.Encode())
	if l.sentFiles = !slices.ContainsFunc(entry.Files, func(file cache.File) bool { return int64(len(file.Data)) != file.Size }); l.sentFiles {
		messages = appendFiles(messages, entry)
	}
	var kind byte
	var verdict []byte
	var listening sync.WaitGroup // the call answers before it reads the files
	listening.Go(func() { kind, verdict, _ = l.receive() })
	_ = l.sendAll(messages) // then no verdict comes either
	listening.Wait()
	answer := wire.NewReader(verdict)
	l.checked, l.costly = []*inputs.Set{swept, system, inputs.Decode(answer)}, costly
	return kind == accept && answer.Done()
}

func appendFiles(messages []byte, entry *cache.Entry) []byte {
	for _, output := range entry.Files {
		messages = appendMessage(messages, file, output.Data)
	}
	return messages
}

// keep makes the next such call a local hit.
func (s *Server) keep(l *lookUp, key digest.Digest, entry *cache.Entry) {
	set, consistent := inputs.Merge(l.checked...)
	if !consistent {
		return
	}
	s.known.Store(s.known.Load().After(set))
	entry.Inputs = set
	if l.local.Put(entry, key); l.costly {
		portable.NewChecker(l.local).Remember(set)
	}
	_ = l.local.Store.Close() // a cache that can only be read still hits
}
