//go:build linux

package remote_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	pb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/genproto/googleapis/bytestream"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/remote/reapi"
)

func dial(t *testing.T, p *proxy, settings config.Remote) *reapi.Client {
	t.Helper()
	if settings.URL = p.url(); settings.Timeout == 0 {
		settings.Timeout = time.Minute
	}
	client, err := reapi.Dial(t.Context(), settings)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// roundTrip uploads blobs of these sizes, and checks that each comes back.
func roundTrip(t *testing.T, client *reapi.Client, sizes ...int) {
	t.Helper()
	random := rand.NewChaCha8([32]byte{1})
	contents := map[reapi.Ref][]byte{}
	var blobs []reapi.Blob
	var refs []reapi.Ref
	for _, size := range sizes {
		data := make([]byte, size)
		_, _ = random.Read(data[:size/2])
		blobs, refs, contents[reapi.RefOf(data)] = append(blobs, reapi.BlobOf(data)), append(refs, reapi.RefOf(data)), data
	}
	must(t, client.Upload(t.Context(), blobs...))
	var got reapi.Downloads
	must(t, client.Download(t.Context(), &got, refs...))
	for ref, want := range contents {
		if data, err := got.Get(ref); err != nil || !bytes.Equal(data, want) {
			t.Errorf("the blob of %d bytes did not come back: %v", ref.Size, err)
		}
	}
}

func TestBatchesKeepToTheServersLimit(t *testing.T) {
	const limit = 10_000
	p := behindProxy(t, "--local-server-instance=a/b")
	within := func(total int64) error {
		if total > limit {
			return status.Errorf(codes.InvalidArgument, "a batch of %d bytes", total)
		}
		return nil
	}
	p.inject(all(
		on(func(m *pb.ServerCapabilities) error { m.CacheCapabilities.MaxBatchTotalSizeBytes = limit; return nil }),
		on(func(m *pb.BatchUpdateBlobsRequest) error {
			var total int64
			for _, blob := range m.Requests {
				total += blob.Digest.SizeBytes
			}
			return within(total)
		}),
		on(func(m *pb.BatchReadBlobsRequest) error {
			var total int64
			for _, digest := range m.Digests {
				total += digest.SizeBytes
			}
			return within(total)
		})))
	sizes := []int{0, 1, 1, limit - 1, limit, limit + 1, 256 << 10, 5 << 20}
	for random := rand.New(rand.NewPCG(1, 2)); len(sizes) < 60; {
		sizes = append(sizes, random.IntN(limit))
	}
	roundTrip(t, dial(t, p, config.Remote{Instance: "a/b"}), sizes...)
}

// The real server does not compress, so the proxy does that for it.
func TestCompression(t *testing.T) {
	p := behindProxy(t)
	encoder, _ := zstd.NewWriter(nil)
	decoder, _ := zstd.NewReader(nil)
	var uses sync.Map
	plain := func(use string, name *string) {
		if strings.Contains(*name, "compressed-blobs/zstd/") {
			uses.Store(use, true)
			*name = strings.Replace(*name, "compressed-blobs/zstd/", "blobs/", 1)
		}
	}
	p.inject(all(
		on(func(m *pb.ServerCapabilities) error {
			both := []pb.Compressor_Value{pb.Compressor_ZSTD}
			m.CacheCapabilities.SupportedCompressors, m.CacheCapabilities.SupportedBatchUpdateCompressors = both, both
			m.CacheCapabilities.MaxBatchTotalSizeBytes = 100_000
			return nil
		}),
		on(func(m *pb.BatchUpdateBlobsRequest) (err error) {
			for _, blob := range m.Requests {
				if blob.Compressor == pb.Compressor_ZSTD {
					uses.Store("batch", true)
					blob.Data, err = decoder.DecodeAll(blob.Data, nil)
					blob.Compressor = pb.Compressor_IDENTITY
				}
			}
			return err
		}),
		on(func(m *bytestream.WriteRequest) (err error) {
			plain("write", &m.ResourceName)
			m.Data, err = decoder.DecodeAll(m.Data, nil)
			return err
		}),
		on(func(m *bytestream.WriteResponse) error { m.CommittedSize = -1; return nil }),
		on(func(m *bytestream.ReadRequest) error { plain("read", &m.ResourceName); return nil }),
		on(func(m *bytestream.ReadResponse) error { m.Data = encoder.EncodeAll(m.Data, nil); return nil }),
		onBlobs(func(blob *pb.BatchReadBlobsResponse_Response) {
			blob.Data, blob.Compressor = encoder.EncodeAll(blob.Data, nil), pb.Compressor_ZSTD
		})))
	roundTrip(t, dial(t, p, config.Remote{}), 0, 5000, 300_000)
	for _, use := range []string{"batch", "write", "read"} {
		if _, ok := uses.Load(use); !ok {
			t.Errorf("the %s was not compressed", use)
		}
	}
}

func TestTransfersAreRetried(t *testing.T) {
	p := behindProxy(t)
	busy, err := status.New(codes.ResourceExhausted, "busy").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Millisecond)})
	must(t, err)
	cut := status.Error(codes.Unavailable, "cut")
	var chunks int
	var resumedAt int64
	p.inject(all(
		onFirst(func(*pb.BatchUpdateBlobsRequest) error { return busy.Err() }),
		onFirst(func(*bytestream.WriteRequest) error { return cut }),
		on(func(m *bytestream.ReadRequest) error { resumedAt = m.ReadOffset; return nil }),
		on(func(*bytestream.ReadResponse) error {
			if chunks++; chunks == 2 {
				return cut
			}
			return nil
		})))
	roundTrip(t, dial(t, p, config.Remote{}), 100, 9<<20)
	if resumedAt == 0 {
		t.Error("the download began again from the start")
	}
}

func TestDamagedStreams(t *testing.T) {
	p := behindProxy(t)
	client, blob := dial(t, p, config.Remote{}), reapi.BlobOf(make([]byte, 2<<20))
	must(t, client.Upload(t.Context(), blob))
	for name, want := range map[string]error{"corrupt": reapi.ErrCorrupt, "evicted": reapi.ErrEvicted} {
		p.inject(namedFault(name, nil))
		var got reapi.Downloads
		must(t, client.Download(t.Context(), &got, blob.Ref))
		if data, err := got.Get(blob.Ref); data != nil || !errors.Is(err, want) {
			t.Errorf("%s: got %d bytes and %v", name, len(data), err)
		}
	}
}

func shell(script string) *reapi.Action {
	return &reapi.Action{Args: []string{"/bin/sh", "-c", script}, Outputs: []string{"out"}, Queued: func(bool) {}}
}

// The action also outlasts the timeout, which is for silence and not for work.
func TestALostStreamIsJoinedAgain(t *testing.T) {
	p := behindProxy(t)
	var updates int
	p.inject(on(func(*longrunningpb.Operation) error {
		if updates++; updates == 2 {
			return status.Error(codes.Unavailable, "cut")
		}
		return nil
	}))
	outcome, err := dial(t, p, config.Remote{Timeout: 2 * time.Second}).Execute(t.Context(), shell("sleep 3; echo made >out; echo said; echo warned >&2"))
	must(t, err)
	if string(outcome.Files["out"]) != "made\n" || outcome.Stdout != "said\n" || outcome.Stderr != "warned\n" {
		t.Errorf("got %+v", outcome)
	}
	if methods := p.seen(); !slices.Contains(methods, "WaitExecution") {
		t.Errorf("the client called only %v", methods)
	}
}

func TestACachedFailureIsRunAgain(t *testing.T) {
	client, mark := dial(t, behindProxy(t), config.Remote{}), t.TempDir()+"/mark"
	for _, want := range []int{1, 0} {
		outcome, err := client.Execute(t.Context(), shell("test -e "+mark+" || { touch "+mark+"; exit 1; }"))
		must(t, err)
		if outcome.Status != want {
			t.Errorf("status %d, want %d", outcome.Status, want)
		}
	}
}

func TestPlatformPropertiesAreSorted(t *testing.T) {
	p := behindProxy(t)
	var sent []string
	p.inject(on(func(m *pb.BatchUpdateBlobsRequest) error {
		for _, blob := range m.Requests {
			sent = append(sent, string(blob.Data))
		}
		return status.Error(codes.InvalidArgument, "seen")
	}))
	_, _ = dial(t, p, config.Remote{Platform: "pool=gpu, container-image=docker://a@sha256:b=c"}).Execute(t.Context(), shell("true"))
	sent = slices.DeleteFunc(sent, func(blob string) bool {
		image := strings.Index(blob, "docker://a@sha256:b=c")
		return image < 0 || strings.Index(blob, "pool") < image
	})
	if len(sent) != 2 {
		t.Errorf("%d messages have the properties in order, want the action and the command", len(sent))
	}
}

func TestBadSettingsAreNamedAndNotRepeated(t *testing.T) {
	const plain, secure = "grpc://127.0.0.1:1", "grpcs://127.0.0.1:1"
	for want, settings := range map[string]config.Remote{
		"must be grpc://":           {URL: "https://127.0.0.1:1/s3cret"},
		"must be grpc://HOST":       {URL: "127.0.0.1:1"},
		"holds credentials":         {URL: "grpc://me:s3cret@127.0.0.1:1"},
		"remote_instance":           {URL: plain + "/main"},
		"no port":                   {URL: "grpc://127.0.0.1"},
		"item 2 of remote_headers":  {URL: plain, Headers: "a=b,Authorization: Bearer s3cret=="},
		"item 1 of remote_headers":  {URL: plain, Headers: "a=s3cret\r\nb"},
		"item 1 of remote_platform": {URL: plain, Platform: "linux"},
		"use grpcs://":              {URL: plain, CACert: "ca.pem"},
		"holds no PEM":              {URL: secure, CACert: "client_test.go"},
		"remote_client_cert":        {URL: secure, ClientKey: "missing.pem"},
	} {
		settings.Timeout = time.Second
		if _, err := reapi.Dial(t.Context(), settings); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
