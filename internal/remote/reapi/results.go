package reapi

import (
	"context"
	"errors"
	"maps"
	"slices"

	pb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc/codes"
)

// Key is a place in the action cache for a result that no server makes. It stands for an action that is never run.
type Key struct {
	Words []string
	// Inline names, in order, the files that are worth sending with the result itself.
	Inline []string
}

// blobs returns the action, its command and its input root.
func (k Key) blobs() ([]Blob, error) {
	command, badCommand := messageBlob(&pb.Command{Arguments: k.Words, OutputPaths: k.Inline})
	root := BlobOf(nil)
	action, err := messageBlob(&pb.Action{CommandDigest: command.proto(), InputRootDigest: root.proto()})
	return []Blob{action, command, root}, errors.Join(badCommand, err)
}

// Files is a result: blobs by name. The names are the server's word, and never paths to write to.
type Files map[string]Ref

// filesOf adds whatever came inline to into.
func filesOf(result *pb.ActionResult, into *Downloads) (Files, error) {
	files := Files{}
	for _, file := range result.GetOutputFiles() {
		ref, err := parseRef(file.GetDigest())
		if err != nil {
			return nil, err
		}
		if files[file.GetPath()] = ref; len(file.GetContents()) > 0 && ref.matches(file.GetContents()) {
			into.put(ref, file.GetContents(), nil)
		}
	}
	return files, nil
}

// Result returns the files under a key, or none. With into, it asks for the key's inline files too.
func (c *Client) Result(ctx context.Context, key Key, into *Downloads) (Files, error) {
	blobs, err := key.blobs()
	if err != nil {
		return nil, err
	}
	request := &pb.GetActionResultRequest{InstanceName: c.instance, ActionDigest: blobs[0].proto(), InlineOutputFiles: key.Inline}
	if into == nil {
		into, request.InlineOutputFiles = &Downloads{}, nil
	}
	result, err := unary(ctx, c, pb.NewActionCacheClient(c.conn).GetActionResult, request)
	if hasCode(err, codes.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return filesOf(result, into)
}

// SetResult uploads the blobs and then, once all are there, names the files under a key.
func (c *Client) SetResult(ctx context.Context, key Key, files Files, blobs []Blob) error {
	own, err := key.blobs()
	if err != nil {
		return err
	}
	if err := c.Upload(ctx, slices.Concat(own, blobs)...); err != nil {
		return err
	}
	result := &pb.ActionResult{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		result.OutputFiles = append(result.OutputFiles, &pb.OutputFile{Path: name, Digest: files[name].proto()})
	}
	request := &pb.UpdateActionResultRequest{InstanceName: c.instance, ActionDigest: own[0].proto(), ActionResult: result}
	_, err = unary(ctx, c, pb.NewActionCacheClient(c.conn).UpdateActionResult, request)
	return err
}
