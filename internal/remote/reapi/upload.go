package reapi

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	pb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"google.golang.org/genproto/googleapis/bytestream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Missing returns the blobs that the server lacks.
func (c *Client) Missing(ctx context.Context, refs []Ref) (map[Ref]bool, error) {
	missing := map[Ref]bool{}
	for some := range slices.Chunk(refs, maxMessage/perBlob) {
		request := &pb.FindMissingBlobsRequest{InstanceName: c.instance}
		for _, ref := range some {
			request.BlobDigests = append(request.BlobDigests, ref.proto())
		}
		response, err := unary(ctx, c, pb.NewContentAddressableStorageClient(c.conn).FindMissingBlobs, request)
		if err != nil {
			return nil, err
		}
		for _, absent := range response.GetMissingBlobDigests() {
			ref, _ := parseRef(absent) // one that was not asked about is never looked up
			missing[ref] = true
		}
	}
	return missing, nil
}

// Upload sends the blobs that the server lacks.
func (c *Client) Upload(ctx context.Context, blobs ...Blob) error {
	byRef := map[Ref]Blob{}
	for _, blob := range blobs {
		byRef[blob.Ref] = blob
	}
	refs := slices.Collect(maps.Keys(byRef))
	missing, err := c.Missing(ctx, refs)
	if err != nil {
		return err
	}
	limits, err := c.limits()
	if err != nil {
		return err
	}
	refs = slices.DeleteFunc(refs, func(ref Ref) bool { return !missing[ref] })
	if slices.ContainsFunc(refs, func(ref Ref) bool { return ref.Size > maxBlob || limits.Blob > 0 && ref.Size > limits.Blob }) {
		return ErrTooLarge
	}
	var group errgroup.Group
	group.SetLimit(transfers)
	batches, streamed := limits.split(refs)
	for _, batch := range batches {
		group.Go(func() error { return c.writeBatch(ctx, batch, byRef, limits.ZstdBatches) })
	}
	for _, ref := range streamed {
		group.Go(func() error {
			// The stages of one call all want the same tool sent.
			_, err, _ := c.writing.Do(ref.Digest.String(), func() (any, error) { return nil, c.writeStream(ctx, byRef[ref], limits.ZstdStreams) })
			return err
		})
	}
	return group.Wait()
}

func (b Blob) pack(compressed bool) ([]byte, error) {
	data, err := b.Load()
	if err == nil && compressed {
		data = encoder().EncodeAll(data, nil)
	}
	return data, err
}

func (c *Client) writeBatch(ctx context.Context, refs []Ref, byRef map[Ref]Blob, compressed bool) error {
	request := &pb.BatchUpdateBlobsRequest{InstanceName: c.instance}
	for _, ref := range refs {
		data, err := byRef[ref].pack(compressed && ref.Size > 0)
		if err != nil {
			return err
		}
		item := &pb.BatchUpdateBlobsRequest_Request{Digest: ref.proto(), Data: data}
		if compressed && ref.Size > 0 {
			item.Compressor = pb.Compressor_ZSTD
		}
		request.Requests = append(request.Requests, item)
	}
	return c.retry(ctx, func(ctx context.Context, _ func()) error {
		response, err := pb.NewContentAddressableStorageClient(c.conn).BatchUpdateBlobs(ctx, request)
		for _, blob := range response.GetResponses() {
			if refusal := status.ErrorProto(blob.GetStatus()); refusal != nil {
				return refusal
			}
		}
		return err
	})
}

func (c *Client) writeStream(ctx context.Context, blob Blob, compressed bool) error {
	data, err := blob.pack(compressed)
	if err != nil {
		return err
	}
	return c.retry(ctx, func(ctx context.Context, heard func()) error {
		stream, err := bytestream.NewByteStreamClient(c.conn).Write(ctx)
		if err != nil {
			return err
		}
		name, sent := c.resource("uploads/"+uuid.NewString()+"/", blob.Ref, compressed), 0
		for chunk := range slices.Chunk(data, maxMessage/4) {
			err := stream.Send(&bytestream.WriteRequest{ResourceName: name, WriteOffset: int64(sent), Data: chunk, FinishWrite: sent+len(chunk) == len(data)})
			if errors.Is(err, io.EOF) {
				break // the server has answered: it refuses, or another client has sent the same blob
			} else if err != nil {
				return err
			}
			name, sent = "", sent+len(chunk)
			heard()
		}
		response, err := stream.CloseAndRecv()
		if size := response.GetCommittedSize(); err == nil && size != int64(len(data)) && (!compressed || size != -1 && size != blob.Size) {
			return status.Errorf(codes.DataLoss, "it took %d of %d bytes", size, len(data))
		}
		return err
	})
}
