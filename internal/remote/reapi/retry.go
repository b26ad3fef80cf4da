package reapi

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	attempts   = 4
	firstRetry = 25 * time.Millisecond
)

// Error is a server's refusal, or its silence. Its text holds no header's value.
type Error struct {
	Code    codes.Code
	message string
}

func (e *Error) Error() string { return e.message }

// Is lets errors.Is sort refusals by what to do about them.
func (e *Error) Is(kind error) bool {
	switch e.Code {
	case codes.Unavailable, codes.DeadlineExceeded:
		return kind == ErrUnreachable
	case codes.Unauthenticated, codes.PermissionDenied:
		return kind == ErrDenied
	default:
		return false
	}
}

// The kinds of error that callers tell apart.
var (
	ErrUnreachable = errors.New("the server cannot be reached")
	ErrDenied      = errors.New("the server denies access")
	ErrEvicted     = errors.New("it has evicted a blob that a result needs")
	ErrCorrupt     = errors.New("it sent data that does not match its digest")
	ErrTooLarge    = errors.New("a file is larger than it takes")
)

func hasCode(err error, code codes.Code) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

func (c *Client) explain(err error) error {
	refusal, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	message := strings.Join(strings.Fields(c.headers.redact(refusal.Message())), " ")
	return &Error{refusal.Code(), fmt.Sprintf("%s: %.300s", refusal.Code(), strings.Map(withoutEscapes, message))}
}

func withoutEscapes(r rune) rune {
	if r < ' ' {
		return -1
	}
	return r
}

// retryAfter says whether an error may pass, and how long to wait for that.
func (c *Client) retryAfter(err error, attempt int) (time.Duration, bool) {
	refusal := status.Convert(err)
	for _, detail := range refusal.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			delay := info.GetRetryDelay().AsDuration()
			return delay, delay <= c.silence
		}
	}
	delay, code := firstRetry<<attempt, refusal.Code()
	return delay + rand.N(delay/2), code == codes.Unavailable || code == codes.Aborted || code == codes.Internal
}

// retry runs an exchange until it succeeds or cannot. The exchange calls heard whenever
// the server shows life. Silence is never retried, since it has already cost the whole wait.
func (c *Client) retry(ctx context.Context, exchange func(ctx context.Context, heard func()) error) error {
	for attempt := 0; ; attempt++ {
		err := c.whileHeard(ctx, exchange)
		if err == nil {
			return nil
		}
		delay, again := c.retryAfter(err, attempt)
		if !again || attempt+1 == attempts {
			return c.explain(err)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *Client) whileHeard(ctx context.Context, exchange func(ctx context.Context, heard func()) error) error {
	watched, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(c.silence, cancel)
	defer timer.Stop()
	err := exchange(watched, func() { timer.Reset(c.silence) })
	if err != nil && watched.Err() != nil && ctx.Err() == nil {
		return &Error{codes.DeadlineExceeded, fmt.Sprintf("it was silent for %s", c.silence)}
	}
	return err
}

func unary[Request, Response any](ctx context.Context, c *Client, method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request) (Response, error) {
	var response Response
	err := c.retry(ctx, func(ctx context.Context, _ func()) (err error) {
		response, err = method(ctx, request)
		return err
	})
	return response, err
}
