package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/portable"
	"github.com/kernkiln/kernkiln/internal/remote/reapi"
	"github.com/kernkiln/kernkiln/internal/store"
	"github.com/kernkiln/kernkiln/internal/wire"
)

// Each call leaves its results in one file of a queue, and one process at a time empties that.
// So a compile never waits for the network, and an outage or a killed uploader loses nothing.
const (
	queuedSuffix = ".queued"
	// maxQueued is how long results wait for a server that does not take them.
	maxQueued = 24 * time.Hour
	// atOnce is how many calls are being uploaded, and how many entries of each.
	atOnce = 4
)

// upload is a portable entry. Its files stay in the local store.
type upload struct {
	key   digest.Digest
	entry []byte
}

// Share queues an entry that has been put in the local cache.
func (s *Server) Share(entry *cache.Entry, keys ...digest.Digest) {
	if s == nil || s.config.Remote.ReadOnly {
		return
	}
	encoded := portable.Encode(entry)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		s.pending = append(s.pending, upload{key, encoded})
	}
}

// Withdraw forgets what the call has shared.
func (s *Server) Withdraw() {
	if s != nil {
		s.pending = nil
	}
}

// Close starts the call's uploads, and returns what went wrong with the server during the call, if anything.
func (s *Server) Close(ctx context.Context) string {
	if s == nil {
		return ""
	}
	if len(s.pending) > 0 && s.enqueue() == nil && s.usable(connection, uploading) {
		s.startUploader(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if unsaid, err := os.ReadFile(s.unsaid()); err == nil && os.Remove(s.unsaid()) == nil {
		s.warn(strings.TrimPrefix(string(unsaid), warningPrefix))
	}
	return s.trouble
}

// unsaid holds the uploader's warning, for the next call to say.
func (s *Server) unsaid() string { return filepath.Join(s.stateDir(), "warning") }

func (s *Server) queueLock() *flock.Flock { return flock.New(filepath.Join(s.stateDir(), "lock")) }

// enqueue names the file by its digest, so that a damaged one is never published.
func (s *Server) enqueue() error {
	var w wire.Writer
	w.Int(len(s.pending))
	for _, u := range s.pending {
		w.Strings(string(u.key[:]), string(u.entry))
	}
	if err := os.MkdirAll(s.stateDir(), 0o700); err != nil {
		return err
	}
	s.Queued() // bounds the queue of a server that never comes back
	return atomicfile.Write(filepath.Join(s.stateDir(), digest.Of(w.Data).String()+queuedSuffix), w.Data, 0o600)
}

func readQueued(path string) []upload {
	data, err := os.ReadFile(path)
	if err != nil || digest.Of(data).String()+queuedSuffix != filepath.Base(path) {
		return nil
	}
	r := wire.NewReader(data)
	uploads := make([]upload, r.Count())
	for i := range uploads {
		copy(uploads[i].key[:], r.String())
		uploads[i].entry = []byte(r.String())
	}
	return uploads
}

// Queued lists the files of the calls whose results wait, newest first. It removes those that have waited too long.
func (s *Server) Queued() []string {
	var paths []string
	written := map[string]time.Time{}
	entries, _ := os.ReadDir(s.stateDir())
	for _, entry := range entries {
		path := filepath.Join(s.stateDir(), entry.Name())
		if info, err := entry.Info(); err != nil || !strings.HasSuffix(path, queuedSuffix) {
			continue
		} else if written[path] = info.ModTime(); time.Since(info.ModTime()) > maxQueued {
			os.Remove(path)
			continue
		}
		paths = append(paths, path)
	}
	slices.SortFunc(paths, func(a, b string) int { return written[b].Compare(written[a]) })
	return paths
}

func (s *Server) startUploader(ctx context.Context) {
	if s.config.ResidentIdle == 0 { // no process may outlive the call
		s.uploadUnlessBusy(ctx)
		return
	}
	// An uploader that is at work looks at the queue again after it has let go of the lock.
	lock := s.queueLock()
	free, _ := lock.TryLock()
	if lock.Close(); !free {
		return
	}
	s.succeeded(uploading)                                   // the uploader pauses it again if need be
	_ = background.Start(UploadJob, nil, s.jobEnvironment()) // the queue waits for the next call, or a flush
}

// Upload is the background job that empties the queue.
func Upload([]string) error {
	background.Detach(0)
	cfg, err := jobSettings()
	if err != nil {
		return err
	}
	ctx := context.Background()
	var s *Server
	s = Open(ctx, cfg, &cache.Cache{Store: store.Open(cfg.Dir, cfg.MaxSize)}, func(line string) {
		_ = atomicfile.Write(s.unsaid(), []byte(line), 0o600) // there is nobody else to tell
	})
	s.uploadUnlessBusy(ctx)
	return nil
}

func (s *Server) uploadUnlessBusy(ctx context.Context) {
	for len(s.Queued()) > 0 {
		lock := s.queueLock()
		if held, _ := lock.TryLock(); !held {
			return
		}
		err := s.drain(ctx)
		if err != nil {
			s.fail(ctx, uploading, err)
		}
		if lock.Close(); err != nil {
			return
		}
		s.succeeded(connection, uploading)
	}
}

// Flush waits for the uploader, and uploads whatever is left, even to a server that was paused.
func Flush(ctx context.Context, cfg *config.Config) error {
	s := Open(ctx, cfg, &cache.Cache{Store: store.Open(cfg.Dir, cfg.MaxSize)}, nil)
	if s == nil || cfg.Remote.ReadOnly || len(s.Queued()) == 0 {
		return nil
	}
	lock := s.queueLock()
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	os.Remove(s.unsaid()) // if it still holds, it is met again here
	for len(s.Queued()) > 0 {
		if err := s.drain(ctx); err != nil {
			return fmt.Errorf("remote server: %w; the results of %d compiles wait to be uploaded", err, len(s.Queued()))
		}
		os.Remove(s.marker(connection))
		os.Remove(s.marker(uploading))
	}
	return nil
}

// drain uploads the queue as it is now, until something fails. It needs the queue's lock.
func (s *Server) drain(ctx context.Context) error {
	client, err := s.client()
	if err != nil {
		return err
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(atOnce)
	for _, path := range s.Queued() {
		calls.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			var entries errgroup.Group
			entries.SetLimit(atOnce)
			for _, u := range slices.Backward(readQueued(path)) { // the whole call is last, and matters most
				entries.Go(func() error {
					if err := s.publish(ctx, client, u); !errors.Is(err, errGone) && !errors.Is(err, reapi.ErrTooLarge) {
						return err
					}
					return nil // no later try would do better
				})
			}
			if err := entries.Wait(); err != nil {
				return err
			}
			return os.Remove(path)
		})
	}
	return calls.Wait()
}
