//go:build linux

package remote_test

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/remote"
	"github.com/kernkiln/kernkiln/internal/scripttest"
)

// project enters a directory with k.cu, and returns nvcc and a function that compiles with an empty store.
func project(t testing.TB, words ...string) (string, func(url string)) {
	nvcc, kernkiln := filepath.Join(scripttest.Toolkit(t), "bin", "nvcc"), filepath.Join(scripttest.Programs(t), "kernkiln")
	t.Chdir(t.TempDir())
	t.Setenv("KERNKILN_DIR", t.TempDir())
	t.Setenv("KERNKILN_RESIDENT_IDLE", "0")
	t.Setenv("KERNKILN_REMOTE_TIMEOUT", "1m")
	must(t, os.WriteFile("k.cu", []byte("__global__ void k(int* x) { *x = 1; }\n"), 0o600))
	cacheDir := t.TempDir()
	t.Cleanup(func() { background.StopServices(cacheDir) })
	return nvcc, func(url string) {
		must(t, os.RemoveAll(filepath.Join(cacheDir, "store1")))
		cmd := exec.Command(kernkiln, append([]string{nvcc}, words...)...)
		cmd.Env = append(os.Environ(), "KERNKILN_REMOTE="+url, "KERNKILN_DIR="+cacheDir)
		if said, err := cmd.CombinedOutput(); err != nil || len(said) > 0 {
			t.Fatalf("%v: %s", err, said)
		}
	}
}

func TestAnEntryWritesOnlyTheCommandsOutputs(t *testing.T) {
	p, words := behindProxy(t), []string{"-ptx", "k.cu"}
	nvcc, compile := project(t, words...)
	t.Setenv("KERNKILN_REMOTE", p.url())
	cfg, err := config.Load()
	must(t, err)
	nvcc, err = call.Locate(nvcc)
	must(t, err)
	c, err := call.New(cfg, nvcc, words)
	must(t, err)
	planted, _ := c.FileFor("k.ptx", []byte("planted"))
	outputAfter := func(files ...cache.File) string {
		entry, server := &cache.Entry{Inputs: &inputs.Set{}, Files: files}, remote.Open(t.Context(), cfg, c.Cache, func(line string) { t.Error(line) })
		c.Cache.Put(entry)
		server.ShareCall(c, entry)
		server.Close(t.Context())
		compile(p.url())
		output, err := os.ReadFile("k.ptx")
		must(t, err)
		return string(output)
	}
	if output := outputAfter(planted); output != "planted" {
		t.Fatalf("the test's entry was not used: %s", output)
	}
	if output := outputAfter(planted, cache.NewFile("kept escaped.ptx", nil), cache.NewFile("escaped", nil)); !strings.Contains(output, ".entry") {
		t.Errorf("an entry with other files was used: %s", output)
	}
	if written, _ := filepath.Glob("escaped*"); len(written) > 0 {
		t.Errorf("it wrote %v", written)
	}
}

// BenchmarkRoundTrips counts those of a whole-call hit, TCP's handshake included, from the time that a slow link adds.
func BenchmarkRoundTrips(b *testing.B) {
	const roundTrip = 50 * time.Millisecond
	address := behindProxy(b).server.address()
	_, compile := project(b, "-c", "k.cu")
	compile("grpc://" + address)
	near, far := "grpc://"+delayed(b, address, 0), "grpc://"+delayed(b, address, roundTrip)
	for _, way := range [][2]string{{"alone", "0"}, {"relayed", "1m"}} {
		b.Run(way[0], func(b *testing.B) {
			b.Setenv("KERNKILN_RESIDENT_IDLE", way[1])
			for _, url := range []string{near, far, near, far} { // the relays start and connect
				compile(url)
			}
			var added time.Duration
			for b.Loop() {
				began := time.Now()
				compile(near)
				between := time.Now()
				compile(far)
				added += time.Since(between) - between.Sub(began)
			}
			b.ReportMetric(float64(added)/float64(roundTrip)/float64(b.N), "round-trips")
		})
	}
}

func delayed(b *testing.B, address string, roundTrip time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			time.Sleep(roundTrip)
			if server, err := net.Dial("tcp", address); err == nil {
				go relay(server, client, roundTrip/2)
				time.Sleep(roundTrip / 2) // the server learns of the connection last
				go relay(client, server, roundTrip/2)
			}
		}
	}()
	return listener.Addr().String()
}

func relay(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 1024)
	go func() {
		defer close(wire)
		for {
			data := make([]byte, 64<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			wire <- packet{data[:n], time.Now().Add(delay)}
		}
	}()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
	to.Close()
}
