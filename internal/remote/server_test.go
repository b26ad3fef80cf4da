//go:build linux

package remote_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

var startScript, _ = filepath.Abs("../../scripts/remote-server")

func needServer(t testing.TB) {
	t.Helper()
	if os.Getenv("KERNKILN_TEST_SERVER") == "" {
		t.Skip("no Remote Execution API server is installed: run `scripts/remote-server install DIR`, and set KERNKILN_TEST_SERVER=DIR")
	}
}

// realServer is a buildbox-casd of the test's own.
type realServer struct {
	data, port string

	mu      sync.Mutex
	process *exec.Cmd
}

func newRealServer(data string) (*realServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return &realServer{data: data, port: fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)}, nil
}

func (s *realServer) address() string { return "127.0.0.1:" + s.port }

// start starts the server, or starts it again with the same data.
func (s *realServer) start(flags ...string) error {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	cmd := exec.Command(startScript, append([]string{"start", os.Getenv("KERNKILN_TEST_SERVER"), s.data, s.port}, flags...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process = cmd
	for range 3000 {
		if conn, err := net.Dial("tcp", s.address()); err == nil {
			return conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return fmt.Errorf("%s does not listen", cmd)
}

func (s *realServer) signal(signal syscall.Signal) error {
	return syscall.Kill(-s.process.Process.Pid, signal)
}

func (s *realServer) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		_ = s.signal(syscall.SIGKILL)
		_ = s.process.Wait()
		s.process = nil
	}
}

// behindProxy gives a Go test a running server, and a proxy before it.
func behindProxy(t testing.TB, flags ...string) *proxy {
	t.Helper()
	needServer(t)
	server, err := newRealServer(t.TempDir())
	must(t, err)
	t.Cleanup(server.stop)
	must(t, server.start(flags...))
	p, err := newProxy(server)
	must(t, err)
	t.Cleanup(p.close)
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
