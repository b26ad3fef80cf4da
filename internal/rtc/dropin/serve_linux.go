package dropin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/kernkiln/kernkiln/internal/rtc/message"
)

// listen makes the socket in dir, which only this user can enter.
func listen(dir string) (net.Listener, error) {
	handle, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	// A socket's address is too short for many a directory's own path.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/socket", handle.Fd())})
	if err != nil {
		return nil, fmt.Errorf("making a socket in %s: %w", dir, err)
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// serve answers until the listener is closed, and then until each compile under way has ended.
func (s *Session) serve(ctx context.Context, listener net.Listener) {
	var compiles sync.WaitGroup
	defer compiles.Wait()
	for {
		switch connection, err := listener.Accept(); {
		case err == nil:
			compiles.Go(func() { s.answer(ctx, connection) })
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(10 * time.Millisecond) // out of descriptors, until a compile ends
		}
	}
}

func (s *Session) answer(ctx context.Context, connection net.Conn) {
	defer connection.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { connection.Close() })
	request, err := message.Read(connection)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, connection) // ends when the program cancels, or dies
		cancel()
	}()
	compiled, err := s.Compiler.Forward(ctx, request, s.Assemble, func(reply message.Fields) {
		_, _ = connection.Write(reply.Encode()) // nobody may be left to read it
	})
	if compiled != nil {
		s.Record(compiled)
	} else if err != nil && !errors.Is(err, context.Canceled) {
		s.Warn(err)
	}
}
