package reapi

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	pb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Action is a command to run on a worker, in a directory that holds only its inputs.
type Action struct {
	Args   []string
	Inputs map[string]Input
	// Outputs are the only files that are fetched.
	Outputs []string
	Timeout time.Duration
	// Queued learns, with each update, whether the action is waiting for a worker.
	Queued func(bool)
}

// Input is a file in an action's directory.
type Input struct {
	Blob
	Executable bool
}

// Outcome is how an action ended.
type Outcome struct {
	Status         int
	Stdout, Stderr string
	// Files has those of the action's outputs that it wrote.
	Files map[string][]byte
	// Took is the time on the worker, if the server says.
	Took time.Duration
}

// ErrTimedOut is the error for an action that passed its own time limit.
var ErrTimedOut = errors.New("the action passed its time limit")

// blobs returns the action first, and then all that it refers to.
func (a *Action) blobs(platform *pb.Platform) ([]Blob, error) {
	var inputs []Blob
	var directory pb.Directory
	for _, name := range slices.Sorted(maps.Keys(a.Inputs)) {
		input := a.Inputs[name]
		directory.Files = append(directory.Files, &pb.FileNode{Name: name, Digest: input.proto(), IsExecutable: input.Executable})
		inputs = append(inputs, input.Blob)
	}
	root, badRoot := messageBlob(&directory)
	//nolint:staticcheck // the specification asks for the platform in both places
	command, badCommand := messageBlob(&pb.Command{Arguments: a.Args, OutputPaths: slices.Compact(slices.Sorted(slices.Values(a.Outputs))), Platform: platform})
	message := &pb.Action{CommandDigest: command.proto(), InputRootDigest: root.proto(), Platform: platform}
	if a.Timeout > 0 {
		message.Timeout = durationpb.New(a.Timeout)
	}
	action, err := messageBlob(message)
	return append([]Blob{action, command, root}, inputs...), errors.Join(badRoot, badCommand, err)
}

// Execute runs an action and fetches its outputs.
func (c *Client) Execute(ctx context.Context, action *Action) (*Outcome, error) {
	if limits, err := c.limits(); err != nil {
		return nil, err
	} else if !limits.Executes {
		return nil, errors.New("it is a cache only")
	}
	blobs, err := action.blobs(c.platform)
	if err != nil {
		return nil, err
	}
	// A second try mends an input or output that was evicted, and a failure that the server cached.
	for _, fresh := range []bool{false, true} {
		if err = c.Upload(ctx, blobs...); err != nil {
			return nil, err
		}
		var response *pb.ExecuteResponse
		response, err = c.await(ctx, &pb.ExecuteRequest{InstanceName: c.instance, ActionDigest: blobs[0].proto(), SkipCacheLookup: fresh}, action.Queued)
		if hasCode(err, codes.FailedPrecondition) || !fresh && response.GetCachedResult() && response.GetResult().GetExitCode() != 0 {
			continue
		} else if err != nil {
			return nil, err
		}
		var outcome *Outcome
		if outcome, err = c.collect(ctx, response.GetResult(), action.Outputs); !errors.Is(err, ErrEvicted) {
			return outcome, err
		}
	}
	return nil, err
}

// operation is one execution, across as many streams as it takes.
type operation struct {
	*Client
	request *pb.ExecuteRequest
	queued  func(bool)
	// name is set while the server knows of the operation.
	name     string
	response *pb.ExecuteResponse
}

// longStream is how long a stream must have lasted for its loss to be a proxy's limit, and not a fault.
const longStream = 10 * time.Second

func (c *Client) await(ctx context.Context, request *pb.ExecuteRequest, queued func(bool)) (*pb.ExecuteResponse, error) {
	op := &operation{Client: c, request: request, queued: queued}
	for {
		err := c.retry(ctx, func(ctx context.Context, heard func()) error {
			began := time.Now()
			err := op.follow(ctx, heard)
			if op.name != "" && ctx.Err() == nil && time.Since(began) > longStream {
				return nil
			}
			return err
		})
		if err != nil || op.response != nil {
			return op.response, err
		}
	}
}

// follow starts the operation or joins it again, and reads updates until it is done.
func (op *operation) follow(ctx context.Context, heard func()) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var stream interface {
		Recv() (*longrunningpb.Operation, error)
	}
	var err error
	if service := pb.NewExecutionClient(op.conn); op.name == "" {
		stream, err = service.Execute(ctx, op.request)
	} else {
		stream, err = service.WaitExecution(ctx, &pb.WaitExecutionRequest{Name: op.name})
	}
	go op.checkPulse(ctx, heard)
	for err == nil {
		var update *longrunningpb.Operation
		if update, err = stream.Recv(); err != nil {
			break
		}
		if heard(); update.GetDone() {
			return op.finish(update)
		}
		var metadata pb.ExecuteOperationMetadata
		_ = update.GetMetadata().UnmarshalTo(&metadata) // it is optional
		op.name = update.GetName()
		op.queued(metadata.GetStage() == pb.ExecutionStage_QUEUED || metadata.GetStage() == pb.ExecutionStage_CACHE_CHECK)
	}
	if op.name != "" && (status.Code(err) == codes.NotFound || status.Code(err) == codes.Unimplemented) {
		op.name = ""
		return status.Error(codes.Unavailable, "it forgot a running action")
	} else if errors.Is(err, io.EOF) {
		return status.Error(codes.Unavailable, "it hung up on a running action")
	}
	return err
}

// checkPulse tells a server that is busy with a long action from one that is gone.
func (op *operation) checkPulse(ctx context.Context, heard func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(op.silence / 2):
			if _, err := op.Capabilities(ctx); err == nil {
				heard()
			}
		}
	}
}

func (op *operation) finish(update *longrunningpb.Operation) error {
	op.name = ""
	var response pb.ExecuteResponse
	if err := status.ErrorProto(update.GetError()); err != nil {
		return err
	} else if err := update.GetResponse().UnmarshalTo(&response); err != nil {
		return err
	}
	switch err := status.ErrorProto(response.GetStatus()); {
	case status.Code(err) == codes.DeadlineExceeded:
		return ErrTimedOut
	case err != nil:
		return err
	case response.GetResult() == nil:
		return errors.New("it ended an action without a result")
	}
	op.response = &response
	return nil
}

func (c *Client) collect(ctx context.Context, result *pb.ActionResult, outputs []string) (*Outcome, error) {
	outcome := &Outcome{Status: int(result.GetExitCode()), Files: map[string][]byte{}}
	if times := result.GetExecutionMetadata(); times.GetExecutionStartTimestamp() != nil {
		outcome.Took = max(0, times.GetExecutionCompletedTimestamp().AsTime().Sub(times.GetExecutionStartTimestamp().AsTime()))
	}
	var got Downloads
	files, err := filesOf(result, &got)
	stdout, badStdout := streamRef(result.GetStdoutRaw(), result.GetStdoutDigest(), &got)
	stderr, badStderr := streamRef(result.GetStderrRaw(), result.GetStderrDigest(), &got)
	if err != nil || badStdout != nil || badStderr != nil {
		return nil, ErrCorrupt
	}
	maps.DeleteFunc(files, func(name string, _ Ref) bool { return outcome.Status != 0 || !slices.Contains(outputs, name) })
	refs := append(slices.Collect(maps.Values(files)), stdout, stderr)
	if err := c.Download(ctx, &got, refs...); err != nil {
		return nil, err
	}
	for _, ref := range refs {
		if _, err := got.Get(ref); err != nil {
			return nil, err
		}
	}
	for name, ref := range files {
		outcome.Files[name] = got.blobs[ref].data
	}
	outcome.Stdout, outcome.Stderr = string(got.blobs[stdout].data), string(got.blobs[stderr].data)
	return outcome, nil
}

// streamRef names stdout or stderr, which a server may send inline, by digest, or both.
func streamRef(raw []byte, named *pb.Digest, into *Downloads) (Ref, error) {
	into.put(RefOf(raw), raw, nil)
	if named.GetHash() == "" {
		return RefOf(raw), nil
	}
	return parseRef(named)
}
