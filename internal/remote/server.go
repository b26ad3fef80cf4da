// Package remote shares cache entries, and runs stages, through a Remote Execution API server.
// Nothing here fails a compile: whatever goes wrong is a miss, and at most one warning.
package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/portable"
	"github.com/kernkiln/kernkiln/internal/remote/reapi"
)

// pause is how long all calls leave a failing service alone, before one of them tries it again.
const pause = time.Minute

// service is a use of the server that can fail while the others work.
type service string

const (
	connection service = "connection"
	execution  service = "execution"
	// hostExecution is apart, and fails without a warning, since many pools have the toolkit but another gcc.
	hostExecution service = "host-execution"
	uploading     service = "uploading"
)

var consequences = map[service]string{
	connection: "compiling without it", execution: "running stages here", uploading: "results wait to be uploaded", hostExecution: "",
}

// Server is one call's use of the server. A nil Server has nothing and takes nothing.
type Server struct {
	config  *config.Config
	cache   *cache.Cache
	checker *portable.Checker
	say     func(line string)
	client  func() (*reapi.Client, error)

	// hashing keeps stages from all reading one tool at once.
	hashing sync.Mutex

	mu sync.Mutex
	// failed services are not tried again by this call. It is the one to try those in probing.
	failed, probing map[service]bool
	warned          bool
	trouble         string
	pending         []upload
}

// Open returns nil if no server is set. It connects only when the server is first needed.
func Open(ctx context.Context, cfg *config.Config, local *cache.Cache, say func(line string)) *Server {
	if cfg.Remote.URL == "" {
		return nil
	}
	return &Server{
		config: cfg, cache: local, checker: portable.NewChecker(local), say: say, failed: map[service]bool{}, probing: map[service]bool{},
		client: sync.OnceValues(func() (*reapi.Client, error) { return reapi.Dial(ctx, cfg.Remote) }),
	}
}

// stateDir holds the uploads that wait for one server, and what is known of its health. Its name holds the format version.
func (s *Server) stateDir() string {
	if s.config.Dir == "" {
		return os.DevNull // nothing can be made under it
	}
	id := digest.NewKey("server").Add(s.config.Remote.URL, s.config.Remote.Instance).Sum()
	return filepath.Join(s.config.Dir, "remote1", id.String()[:16])
}

// marker is the file that pauses a service. A change of settings ends the pause.
func (s *Server) marker(of service) string {
	settings := s.config.Remote
	id := digest.NewKey("settings").Add(settings.CACert, settings.ClientCert, settings.ClientKey, settings.Timeout.String())
	if of == execution || of == hostExecution {
		id.Add(settings.Platform, settings.Toolkit, fmt.Sprint(settings.UploadTools))
	}
	return filepath.Join(s.stateDir(), string(of)+"-"+id.Sum().String()[:8])
}

// usable reports whether to try each of the services.
func (s *Server) usable(services ...service) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range services {
		if s.failed[service] {
			return false
		}
		marker := s.marker(service)
		info, err := os.Stat(marker)
		if err != nil || s.probing[service] {
			continue
		}
		if time.Since(info.ModTime()).Abs() < pause {
			if why, _ := os.ReadFile(marker); s.trouble == "" {
				s.trouble = fmt.Sprintf("%s was paused after an earlier failure: %s", service, why)
			}
			return false
		}
		s.probing[service] = true
		_ = os.Chtimes(marker, time.Time{}, time.Now()) // at worst other calls try it too
	}
	return true
}

// succeeded ends a pause.
func (s *Server) succeeded(services ...service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range services {
		if s.probing[service] && !s.failed[service] {
			s.probing[service] = false
			os.Remove(s.marker(service))
		}
	}
}

// fail deals with an error of a service. Of many calls that meet one outage, only the first warns.
func (s *Server) fail(ctx context.Context, of service, err error) {
	if ctx.Err() != nil {
		return
	}
	if errors.Is(err, reapi.ErrUnreachable) {
		of = connection
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, misconfigured := s.client()
	news := true
	switch {
	case errors.Is(err, reapi.ErrEvicted), errors.Is(err, reapi.ErrCorrupt), errors.Is(err, errMalformed):
		// Other results may be sound.
	case misconfigured != nil, errors.Is(err, reapi.ErrDenied) && of == connection:
		s.failed[connection] = true // it costs no wait, and a mended setting should work at once
	default:
		s.failed[of], news = true, s.mark(of, err) || s.probing[of]
	}
	if s.trouble == "" {
		s.trouble = err.Error()
	}
	if news && of != hostExecution {
		s.warn(fmt.Sprintf("%v; %s", err, consequences[of]))
	}
}

// mark starts a pause, and reports whether no other call has.
func (s *Server) mark(of service, why error) bool {
	marker := s.marker(of)
	_ = os.MkdirAll(filepath.Dir(marker), 0o700) // without a marker, each call finds out for itself
	file, err := os.OpenFile(marker, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		fmt.Fprint(file, why)
		file.Close()
	}
	return !errors.Is(err, os.ErrExist)
}

const warningPrefix = "kernkiln: warning: remote server: "

// warn needs the lock.
func (s *Server) warn(text string) {
	if !s.warned {
		s.warned = true
		s.say(warningPrefix + text)
	}
}

// Probe asks the server what it can do, and times a look-up. An answer ends every pause.
func (s *Server) Probe(ctx context.Context) (reapi.Limits, time.Duration, error) {
	client, err := s.client()
	if err != nil {
		return reapi.Limits{}, 0, err
	}
	limits, err := client.Capabilities(ctx)
	began := time.Now()
	if err == nil {
		_, err = client.Result(ctx, keyOf(digest.Digest{}), nil) // some servers tell anyone their capabilities
	}
	if err == nil {
		for service := range consequences {
			os.Remove(s.marker(service))
		}
	}
	return limits, time.Since(began), err
}
