//go:build linux

package remote_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

// TestScripts gives each script these commands:
//
//	server start [FLAG…] | stop | freeze   its own real server, in KERNKILN_REMOTE
//	proxy [tls]                            a proxy before that; tls writes tls.pem and tls.key
//	fault NAME                             what the proxy does wrong from now on
//	requests                               prints the methods called since the last time
//	machine NAME                           switches to the cache directory of that name
//	same FILE FILE                         cmp, without the listing of a difference
func TestScripts(t *testing.T) {
	needServer(t)
	type setup struct {
		server *realServer
		proxy  *proxy
	}
	var setups sync.Map
	command := func(run func(*testscript.TestScript, *setup, []string)) scripttest.Command {
		return func(ts *testscript.TestScript, _ bool, args []string) {
			s, _ := setups.LoadOrStore(ts, &setup{})
			run(ts, s.(*setup), args)
		}
	}
	scripttest.Run(t, "testdata", map[string]scripttest.Command{
		"server": command(func(ts *testscript.TestScript, s *setup, args []string) {
			if s.server == nil {
				var err error
				s.server, err = newRealServer(ts.MkAbs("server"))
				ts.Check(err)
				ts.Defer(s.server.stop)
				ts.Setenv("KERNKILN_REMOTE", "grpc://"+s.server.address())
				ts.Setenv("KERNKILN_REMOTE_TIMEOUT", "1m") // the machine may be busy
			}
			switch args[0] {
			case "start":
				ts.Check(s.server.start(args[1:]...))
			case "freeze":
				ts.Check(s.server.signal(syscall.SIGSTOP))
			default:
				s.server.stop()
			}
		}),
		"proxy": command(func(ts *testscript.TestScript, s *setup, args []string) {
			scheme, options := "grpc", []grpc.ServerOption{}
			if len(args) > 0 {
				scheme, options = "grpcs", append(options, grpc.Creds(mutualTLS(ts)))
			}
			var err error
			s.proxy, err = newProxy(s.server, options...)
			ts.Check(err)
			ts.Defer(s.proxy.close)
			ts.Setenv("KERNKILN_REMOTE", scheme+"://"+s.proxy.listener.Addr().String())
		}),
		"fault": command(func(_ *testscript.TestScript, s *setup, args []string) {
			s.proxy.inject(namedFault(args[0], s.server))
		}),
		"requests": command(func(ts *testscript.TestScript, s *setup, _ []string) {
			_, err := ts.Stdout().Write([]byte(strings.Join(slices.Sorted(slices.Values(s.proxy.seen())), " ") + "\n"))
			ts.Check(err)
		}),
		"machine": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Setenv("KERNKILN_DIR", ts.Getenv("WORK")+"/caches/"+args[0])
		},
		"same": func(ts *testscript.TestScript, negated bool, args []string) {
			if same := ts.ReadFile(args[0]) == ts.ReadFile(args[1]); same == negated {
				ts.Fatalf("%s and %s: same is %v", args[0], args[1], same)
			}
		},
	})
}

// mutualTLS makes one certificate, which is the authority, the server's and the client's.
func mutualTLS(ts *testscript.TestScript) credentials.TransportCredentials {
	public, private, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	ts.Check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	ts.Check(err)
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	ts.Check(os.WriteFile(ts.MkAbs("tls.pem"), bytes.ReplaceAll(encoded, []byte("\n"), []byte("\r\n")), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("tls.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(encoded)
	return credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: clients,
	})
}
