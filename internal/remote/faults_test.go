//go:build linux

package remote_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	pb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/genproto/googleapis/bytestream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

// on is a fault for one type of message.
func on[M proto.Message](do func(M) error) fault {
	return func(_ context.Context, message proto.Message) error {
		if m, ok := message.(M); ok {
			return do(m)
		}
		return nil
	}
}

func onFirst[M proto.Message](do func(M) error) fault {
	var done atomic.Bool
	return on(func(m M) error {
		if done.Swap(true) {
			return nil
		}
		return do(m)
	})
}

func all(faults ...fault) fault {
	return func(ctx context.Context, message proto.Message) error {
		for _, f := range faults {
			if err := f(ctx, message); err != nil {
				return err
			}
		}
		return nil
	}
}

func onBlobs(do func(*pb.BatchReadBlobsResponse_Response)) fault {
	return on(func(m *pb.BatchReadBlobsResponse) error {
		for _, blob := range m.Responses {
			do(blob)
		}
		return nil
	})
}

func onResults(do func(*pb.ActionResult)) fault {
	return on(func(m *longrunningpb.Operation) error {
		var response pb.ExecuteResponse
		if m.GetResponse().UnmarshalTo(&response) != nil {
			return nil
		}
		do(response.Result)
		return m.GetResponse().MarshalFrom(&response)
	})
}

func namedFault(name string, server *realServer) fault {
	switch name {
	case "none":
		return nil
	case "corrupt":
		return all(
			onBlobs(func(blob *pb.BatchReadBlobsResponse_Response) { blob.Data[len(blob.Data)/2]++ }),
			on(func(m *bytestream.ReadResponse) error { m.Data[0]++; return nil }))
	case "evicted": // between the look-up and the download
		return all(
			onBlobs(func(blob *pb.BatchReadBlobsResponse_Response) {
				blob.Data, blob.Status = nil, status.New(codes.NotFound, "gone").Proto()
			}),
			on(func(*bytestream.ReadRequest) error { return status.Error(codes.NotFound, "gone") }))
	case "restart":
		return onFirst(func(*longrunningpb.Operation) error { return server.start() })
	case "crash":
		return onFirst(func(*longrunningpb.Operation) error { server.stop(); return nil })
	case "no-workers":
		return func(ctx context.Context, message proto.Message) (err error) {
			if op, ok := message.(*longrunningpb.Operation); ok && op.Done {
				<-ctx.Done()
				return ctx.Err()
			} else if ok {
				op.Metadata, err = anypb.New(&pb.ExecuteOperationMetadata{Stage: pb.ExecutionStage_QUEUED})
			}
			return err
		}
	case "undeclared-outputs":
		return onResults(func(result *pb.ActionResult) {
			for _, path := range []string{"escaped", "../escaped", "../../../../escaped"} {
				result.OutputFiles = append(result.OutputFiles, &pb.OutputFile{Path: path, Digest: result.OutputFiles[0].Digest})
				result.OutputSymlinks = append(result.OutputSymlinks, &pb.OutputSymlink{Path: path, Target: "."})
			}
		})
	case "no-outputs":
		return onResults(func(result *pb.ActionResult) { result.OutputFiles = nil })
	case "token":
		return func(ctx context.Context, _ proto.Message) error {
			if given := fmt.Sprint(metadata.ValueFromIncomingContext(ctx, "authorization")); given != "[Bearer s3cret-right]" {
				return status.Errorf(codes.Unauthenticated, "%s is not known", given)
			}
			return nil
		}
	}
	panic("no such fault: " + name)
}
