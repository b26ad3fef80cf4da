package reapi

import (
	"context"
	"errors"
	"io"
	"sync"

	pb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/genproto/googleapis/bytestream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Downloads holds blobs whose digests have been checked, and why others could not be had.
type Downloads struct {
	mu    sync.Mutex
	blobs map[Ref]download
}

type download struct {
	data []byte
	err  error
}

func (d *Downloads) put(ref Ref, data []byte, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.blobs == nil {
		d.blobs = map[Ref]download{}
	}
	d.blobs[ref] = download{data, err}
}

// Get returns a blob that was downloaded, or ErrEvicted or ErrCorrupt.
func (d *Downloads) Get(ref Ref) ([]byte, error) {
	if found, ok := d.blobs[ref]; ok {
		return found.data, found.err
	}
	return nil, ErrEvicted
}

// Download adds the blobs that into lacks, all at once. One bad blob does not fail the others.
func (c *Client) Download(ctx context.Context, into *Downloads, refs ...Ref) error {
	var wanted []Ref
	for _, ref := range refs {
		if _, known := into.blobs[ref]; known {
			continue
		} else if ref == RefOf(nil) {
			into.put(ref, nil, nil)
			continue
		}
		into.put(ref, nil, ErrEvicted)
		wanted = append(wanted, ref)
	}
	if len(wanted) == 0 {
		return nil
	}
	limits, err := c.limits()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	batches, streamed := limits.split(wanted)
	for _, batch := range batches {
		group.Go(func() error { return c.readBatch(ctx, into, batch) })
	}
	for _, ref := range streamed {
		group.Go(func() error { return c.readStream(ctx, into, ref, limits.ZstdStreams) })
	}
	return group.Wait()
}

func (c *Client) readBatch(ctx context.Context, into *Downloads, refs []Ref) error {
	request := &pb.BatchReadBlobsRequest{InstanceName: c.instance, AcceptableCompressors: []pb.Compressor_Value{pb.Compressor_ZSTD}}
	asked := map[Ref]bool{}
	for _, ref := range refs {
		request.Digests, asked[ref] = append(request.Digests, ref.proto()), true
	}
	return c.retry(ctx, func(ctx context.Context, _ func()) error {
		response, err := pb.NewContentAddressableStorageClient(c.conn).BatchReadBlobs(ctx, request)
		for _, blob := range response.GetResponses() {
			ref, _ := parseRef(blob.GetDigest())
			if refusal := status.ErrorProto(blob.GetStatus()); refusal == nil && asked[ref] {
				data, damage := unpack(ref, blob.GetData(), blob.GetCompressor() == pb.Compressor_ZSTD)
				into.put(ref, data, damage)
			} else if refusal != nil && status.Code(refusal) != codes.NotFound {
				err = refusal
			}
		}
		return err
	})
}

func (c *Client) readStream(ctx context.Context, into *Downloads, ref Ref, compressed bool) error {
	var data []byte
	err := c.retry(ctx, func(ctx context.Context, heard func()) error {
		if compressed {
			data = nil // an offset counts bytes of the content, so only a plain stream can resume
		}
		stream, err := bytestream.NewByteStreamClient(c.conn).Read(ctx, &bytestream.ReadRequest{ResourceName: c.resource("", ref, compressed), ReadOffset: int64(len(data))})
		for err == nil && int64(len(data)) <= ref.Size+ref.Size/64+maxMessage {
			var chunk *bytestream.ReadResponse
			chunk, err = stream.Recv()
			data = append(data, chunk.GetData()...)
			heard()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if hasCode(err, codes.NotFound) {
		return nil
	} else if err == nil {
		data, damage := unpack(ref, data, compressed)
		into.put(ref, data, damage)
	}
	return err
}
