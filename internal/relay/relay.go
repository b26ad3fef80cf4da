// Package relay lets a call look itself up on the remote server through a background process
// that is already connected. That spares a hit the engine's start and the handshakes of TCP, TLS
// and HTTP/2. The relay checks the system's files, while the server answers, and stores the result.
// The call checks the project's files and its own variables, and writes its outputs.
//
// The call sends its credentials and its keys. The relay offers entries, each of which the
// call accepts or not, and ends with the accepted one's files or with a miss.
package relay

import (
	"errors"
	"io"
	"os"

	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/portable"
	"github.com/kernkiln/kernkiln/internal/wire"
)

// protocol is in the socket's name. Raise it with any change to the messages.
const protocol = "2"

// Service is the relay for a server, as seen from this process's network and files.
func Service(cfg *config.Config) background.Service {
	name := digest.NewKey("relay").Add(protocol, portable.Format, cfg.Remote.URL, cfg.Remote.Instance).Add(background.Namespaces("net")...)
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
// After a hit the connection is left for the process's end to close, which the relay waits for.
func Answer(c *call.Call, stdout, stderr io.Writer) (_ *journal.Record, hit bool) {
	if c.Config.Remote.URL == "" || c.Config.ResidentIdle == 0 || !c.Cacheable() {
		return nil, false
	}
	connection, err := Service(c.Config).Dial()
	if err != nil {
		return nil, false
	}
	defer func() {
		if !hit {
			connection.Close()
		}
	}()
	key, ok := portable.CallKey(c)
	if !ok {
		return nil, false
	}
	entry, err := ask(link{connection, c.Config.Remote.Timeout}, c, key)
	if entry != nil {
		return c.Replay(entry, stdout, stderr)
	} else if err == nil {
		_ = os.Setenv(missVariable, "1") // at worst it is looked up again
	}
	return nil, false
}

var errProtocol = errors.New("the relay and the call do not understand each other")

func ask(l link, c *call.Call, key digest.Digest) (*cache.Entry, error) {
	credentials, localKey := Credentials(c.Config.Remote), c.Key()
	var question wire.Writer
	question.Strings(string(credentials[:]), string(key[:]), string(localKey[:]), c.Toolkit)
	if err := l.send(query, question.Data); err != nil {
		return nil, err
	}
	var accepted *cache.Entry
	for received := 0; accepted == nil || received < len(accepted.Files); {
		kind, data, err := l.receive()
		switch {
		case err != nil || kind == miss:
			return nil, err
		case kind == offer:
			if accepted, err = judge(l, c, data); err != nil {
				return nil, err
			}
		case kind == file && accepted == nil: // it was sent ahead of a refusal
		case kind == file && int64(len(data)) == accepted.Files[received].Size:
			accepted.Files[received].Data = data
			received++
		default:
			return nil, errProtocol
		}
	}
	accepted.Remote = true
	return accepted, nil
}

// judge answers an offer. An acceptance returns the inputs as this call has found them, for the relay to store.
func judge(l link, c *call.Call, offered []byte) (*cache.Entry, error) {
	entry, ok := cache.Decode(offered)
	if ok && portable.Fits(c, entry) && portable.Unveil(c.World, entry.Inputs) {
		if holds, _ := c.World.Holds(entry.Inputs); holds {
			var checked wire.Writer
			entry.Inputs.Encode(&checked)
			return entry, l.send(accept, checked.Data)
		}
	}
	return nil, l.send(reject, nil)
}
