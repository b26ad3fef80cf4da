//go:build linux

package remote_test

import (
	"context"
	"errors"
	"io"
	"net"
	"path"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// fault sees each message on its way, in either direction. It may change it, or end the exchange with an error.
type fault func(ctx context.Context, message proto.Message) error

// proxy passes everything to the real server. It adds the faults, and the TLS, that the server has not got.
type proxy struct {
	server   *realServer
	listener net.Listener
	front    *grpc.Server

	mu      sync.Mutex
	fault   fault
	methods []string
}

func newProxy(server *realServer, options ...grpc.ServerOption) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{server: server, listener: listener}
	p.front = grpc.NewServer(append(options, grpc.UnknownServiceHandler(p.forward))...)
	go p.front.Serve(listener) //nolint:errcheck // it ends with close
	return p, nil
}

func (p *proxy) close() { p.front.Stop() }

func (p *proxy) url() string { return "grpc://" + p.listener.Addr().String() }

func (p *proxy) inject(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
}

// seen returns the methods called since it was last asked.
func (p *proxy) seen() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	methods := p.methods
	p.methods = nil
	return methods
}

func (p *proxy) forward(_ any, client grpc.ServerStream) error {
	name, _ := grpc.MethodFromServerStream(client)
	p.mu.Lock()
	fault := p.fault
	p.methods = append(p.methods, path.Base(name))
	p.mu.Unlock()
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(name[1:], "/", ".")))
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("passthrough:///"+p.server.address(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	server, err := conn.NewStream(client.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, name)
	if err != nil {
		return err
	}
	pass := func(kind protoreflect.MessageDescriptor, receive, send func(any) error) error {
		messages, err := protoregistry.GlobalTypes.FindMessageByName(kind.FullName())
		for err == nil {
			message := messages.New().Interface()
			if err = receive(message); err == nil && fault != nil {
				err = fault(client.Context(), message)
			}
			if err == nil {
				err = send(message)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	method := found.(protoreflect.MethodDescriptor)
	if err := pass(method.Input(), client.RecvMsg, server.SendMsg); err != nil {
		return err
	}
	_ = server.CloseSend()
	return pass(method.Output(), server.RecvMsg, client.SendMsg)
}
