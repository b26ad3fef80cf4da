package reapi

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	pb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	"github.com/kernkiln/kernkiln/internal/digest"
)

const (
	// maxBlob is far above any object, and bounds what a server can make this process hold.
	maxBlob = 2 << 30
	// maxMessage keeps each batch or chunk short enough to cross a slow link within the timeout.
	maxMessage = 1 << 20
	// perBlob covers a blob's digest and status in a batch, which some servers count.
	perBlob = 256
	// transfers is how many batches or streams one request has under way.
	transfers = 16
)

// Ref names a blob.
type Ref struct {
	Digest digest.Digest
	Size   int64
}

// RefOf names some content.
func RefOf(data []byte) Ref { return Ref{digest.Of(data), int64(len(data))} }

func (r Ref) proto() *pb.Digest { return &pb.Digest{Hash: r.Digest.String(), SizeBytes: r.Size} }

func (r Ref) matches(data []byte) bool { return RefOf(data) == r }

func parseRef(d *pb.Digest) (Ref, error) {
	ref := Ref{Size: d.GetSizeBytes()}
	if ref.Digest.UnmarshalText([]byte(d.GetHash())) != nil || ref.Size < 0 || ref.Size > maxBlob {
		return ref, ErrCorrupt
	}
	return ref, nil
}

// Blob is content to upload. It is loaded only if the server lacks it.
type Blob struct {
	Ref
	Load func() ([]byte, error)
}

// BlobOf is the Blob for content in memory.
func BlobOf(data []byte) Blob { return Blob{RefOf(data), func() ([]byte, error) { return data, nil }} }

// messageBlob fails for text that is not UTF-8, which the protocol cannot carry.
func messageBlob(message proto.Message) (Blob, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	return BlobOf(data), err
}

// split sorts blobs into batches within the server's limit, and those that need a stream.
func (l Limits) split(refs []Ref) (batches [][]Ref, streamed []Ref) {
	limit := int64(maxMessage)
	if l.Batch > 0 {
		limit = min(limit, l.Batch)
	}
	var room int64
	for _, ref := range refs {
		size := ref.Size + perBlob
		if size > limit {
			streamed = append(streamed, ref)
			continue
		}
		if size > room {
			batches, room = append(batches, nil), limit
		}
		batches[len(batches)-1], room = append(batches[len(batches)-1], ref), room-size
	}
	return batches, streamed
}

// resource names a blob for ByteStream.
func (c *Client) resource(prefix string, ref Ref, compressed bool) string {
	if c.instance != "" {
		prefix = c.instance + "/" + prefix
	}
	if compressed {
		return fmt.Sprintf("%scompressed-blobs/zstd/%s/%d", prefix, ref.Digest, ref.Size)
	}
	return fmt.Sprintf("%sblobs/%s/%d", prefix, ref.Digest, ref.Size)
}

var encoder = sync.OnceValue(func() *zstd.Encoder {
	made, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest)) // the option is valid
	return made
})

// unpack returns a blob's content, if that is what the server sent.
func unpack(ref Ref, data []byte, compressed bool) ([]byte, error) {
	if compressed {
		decoder, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		if data, err = io.ReadAll(io.LimitReader(decoder, ref.Size+1)); err != nil {
			return nil, ErrCorrupt
		}
	}
	if !ref.matches(data) {
		return nil, ErrCorrupt
	}
	return data, nil
}
