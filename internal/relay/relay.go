// Package relay lets a call look itself up on the remote server through a background process
// that is already connected. That spares a hit the engine's start and the handshakes of TCP, TLS
// and HTTP/2. The call still checks the entry's inputs and writes its files itself.
//
// The call sends its credentials and its key. The relay offers entries, each of which the
// call accepts or not, and ends with the accepted one's files or with a miss.
package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"time"

	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/portable"
)

// protocol is in the socket's name. Raise it with any change to the messages.
const protocol = "1"

// The kinds of message.
const (
	query byte = iota
	offer
	accept
	reject
	file
	miss
)

// Service is the relay for a server, as seen from this process's network.
func Service(cfg *config.Config) background.Service {
	name := digest.NewKey("relay").Add(protocol, portable.Format, cfg.Remote.URL, cfg.Remote.Instance).Add(background.Namespaces("net", "mnt")...)
	return background.Service{CacheDir: cfg.Dir, Name: name.Sum().String()[:24]}
}

// Credentials identifies all that a connection is made with. It is kept out of the socket's name, which any user can see.
func Credentials(settings config.Remote) digest.Digest {
	key := digest.NewKey("credentials").Add(settings.Headers)
	for _, path := range []string{settings.CACert, settings.ClientCert, settings.ClientKey} {
		var pem []byte
		if path != "" {
			pem, _ = os.ReadFile(path) // no relay runs with one that cannot be read
		}
		key.Add(string(pem))
	}
	return key.Sum()
}

// missVariable tells the engine that the whole call has just been looked up.
const missVariable = "KERNKILN_REMOTE_MISSED"

// TakeMiss reports, once, whether the relay had no entry for this call.
func TakeMiss() bool {
	defer os.Unsetenv(missVariable)
	return os.Getenv(missVariable) != ""
}

// Answer delivers a call from the server, as call.Answer does from the cache, if a relay is running.
func Answer(c *call.Call, stdout, stderr io.Writer) (*journal.Record, bool) {
	if c.Config.Remote.URL == "" || c.Config.ResidentIdle == 0 || !c.Cacheable() {
		return nil, false
	}
	connection, err := Service(c.Config).Dial()
	if err != nil {
		return nil, false
	}
	defer connection.Close()
	key, ok := portable.CallKey(c)
	if !ok {
		return nil, false
	}
	entry, err := ask(link{connection, c.Config.Remote.Timeout}, Credentials(c.Config.Remote), key, portable.NewChecker(c.Cache))
	if entry != nil {
		return portable.Adopt(c, entry, stdout, stderr)
	} else if err == nil {
		_ = os.Setenv(missVariable, "1") // at worst it is looked up again
	}
	return nil, false
}

var errProtocol = errors.New("the relay and the call do not understand each other")

func ask(l link, credentials, key digest.Digest, checker *portable.Checker) (*cache.Entry, error) {
	if err := l.send(query, append(credentials[:], key[:]...)); err != nil {
		return nil, err
	}
	checker.Prepare()
	var accepted *cache.Entry
	for received := 0; accepted == nil || received < len(accepted.Files); {
		kind, data, err := l.receive()
		switch {
		case err != nil || kind == miss:
			return nil, err
		case kind == offer:
			verdict := reject
			entry, ok := cache.Decode(data)
			if accepted = nil; ok && checker.Holds(entry.Inputs) {
				accepted, verdict = entry, accept
			}
			if err := l.send(verdict, nil); err != nil {
				return nil, err
			}
		case kind == file && accepted != nil && int64(len(data)) == accepted.Files[received].Size:
			accepted.Files[received].Data = data
			received++
		default:
			return nil, errProtocol
		}
	}
	accepted.Remote = true
	return accepted, nil
}

// Find returns the entry under a key for which holds is true, with files whose digests have been checked, or nil.
type Find func(key digest.Digest, holds func(*cache.Entry) bool) (*cache.Entry, error)

// callerPatience is how long a call may take to check an entry, which may mean hashing every tool.
const callerPatience = time.Minute

// Serve answers one call. An error says that this relay is of no more use; a call that goes away is none.
func Serve(connection *os.File, credentials digest.Digest, find Find) error {
	l := link{connection, callerPatience}
	kind, data, err := l.receive()
	if err != nil || kind != query || len(data) != 2*len(credentials) {
		return nil
	}
	if digest.Digest(data) != credentials {
		return errors.New("the credentials have changed")
	}
	entry, err := find(digest.Digest(data[len(credentials):]), func(offered *cache.Entry) bool {
		_ = l.send(offer, offered.Encode()) // then no verdict comes either
		verdict, _, _ := l.receive()
		return verdict == accept
	})
	if entry == nil && err == nil {
		_ = l.send(miss, nil) // the call has gone
	} else if entry != nil {
		for _, output := range entry.Files {
			_ = l.send(file, output.Data) // likewise
		}
	}
	return err
}

// link carries messages: a kind, a length of 8 bytes, and that much data.
type link struct {
	*os.File
	patience time.Duration
}

func (l link) send(kind byte, data []byte) error {
	_ = l.SetDeadline(time.Now().Add(l.patience)) // a socket always takes one
	_, err := l.Write(binary.LittleEndian.AppendUint64([]byte{kind}, uint64(len(data))))
	if err == nil && len(data) > 0 {
		_, err = l.Write(data)
	}
	return err
}

func (l link) receive() (kind byte, data []byte, err error) {
	_ = l.SetDeadline(time.Now().Add(l.patience)) // a socket always takes one
	var header [9]byte
	if _, err := io.ReadFull(l, header[:]); err != nil {
		return 0, nil, err
	}
	data = make([]byte, binary.LittleEndian.Uint64(header[1:]))
	_, err = io.ReadFull(l, data)
	return header[0], data, err
}
