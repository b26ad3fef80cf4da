// Package reapi is a client of the Remote Execution API, version 2. It knows nothing of compilers.
package reapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	pb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kernkiln/kernkiln/internal/config"
)

// window lets a whole object arrive in one round trip. HTTP/2 would stop to ask after 64 KiB.
const window = 16 << 20

// Client is one connection. It is safe for concurrent use.
type Client struct {
	conn     *grpc.ClientConn
	instance string
	silence  time.Duration
	headers  headers
	platform *pb.Platform

	limits  func() (Limits, error)
	writing singleflight.Group
}

// Dial checks the settings and starts to connect. It does not wait for the server.
func Dial(ctx context.Context, settings config.Remote) (*Client, error) {
	address, secure, err := parseURL(settings.URL)
	if err != nil {
		return nil, err
	}
	c := &Client{instance: strings.Trim(settings.Instance, "/"), silence: settings.Timeout}
	if c.silence <= 0 {
		return nil, errors.New("remote_timeout must be above 0")
	}
	if c.headers, err = parseHeaders(settings.Headers); err != nil {
		return nil, err
	}
	if c.platform, err = parsePlatform(settings.Platform); err != nil {
		return nil, err
	}
	transport, err := transportFor(settings, secure)
	if err != nil {
		return nil, err
	}
	c.conn, err = grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(transport), grpc.WithPerRPCCredentials(c.headers), grpc.WithUserAgent("kernkiln"),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(4*window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(4*window)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: firstRetry / 2, Multiplier: 1.6, MaxDelay: time.Second}, MinConnectTimeout: 2 * c.silence,
		}))
	if err != nil {
		return nil, err
	}
	// Asked beside the first request, so that it costs no round trip.
	c.limits = sync.OnceValues(func() (Limits, error) { return c.Capabilities(ctx) })
	go c.limits() //nolint:errcheck // whoever needs the limits gets the error
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() { c.conn.Close() }

// parseURL never repeats the text, in which someone may have put a password.
func parseURL(text string) (address string, secure bool, err error) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Scheme != "grpc" && parsed.Scheme != "grpcs" || parsed.Hostname() == "":
		return "", false, errors.New("remote must be grpc://HOST:PORT or grpcs://HOST:PORT")
	case parsed.User != nil || parsed.RawQuery != "":
		return "", false, errors.New("remote holds credentials, which belong in remote_headers")
	case strings.Trim(parsed.Path, "/") != "":
		return "", false, errors.New("remote has a path; an instance name belongs in remote_instance")
	case parsed.Scheme == "grpc" && parsed.Port() == "":
		return "", false, errors.New("remote has no port")
	}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443")), parsed.Scheme == "grpcs", nil
}

func transportFor(settings config.Remote, secure bool) (credentials.TransportCredentials, error) {
	if !secure {
		if settings.CACert+settings.ClientCert+settings.ClientKey != "" {
			return nil, errors.New("a certificate is set, but grpc:// has no TLS; use grpcs://")
		}
		return insecure.NewCredentials(), nil
	}
	var secured tls.Config
	if settings.CACert != "" {
		pem, err := os.ReadFile(settings.CACert)
		if err != nil {
			return nil, fmt.Errorf("remote_ca_cert: %w", err)
		}
		if secured.RootCAs = x509.NewCertPool(); !secured.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("remote_ca_cert: %s holds no PEM certificate", settings.CACert)
		}
	}
	if settings.ClientCert+settings.ClientKey != "" {
		pair, err := tls.LoadX509KeyPair(settings.ClientCert, cmp.Or(settings.ClientKey, settings.ClientCert))
		if err != nil {
			return nil, fmt.Errorf("remote_client_cert and remote_client_key: %w", err)
		}
		secured.Certificates = []tls.Certificate{pair}
	}
	return credentials.NewTLS(&secured), nil
}

// parsePairs reads NAME=VALUE,NAME=VALUE. Its error gives a position, because the text may be a secret.
func parsePairs(setting, text string, valid *regexp.Regexp) ([][2]string, error) {
	var pairs [][2]string
	for i, item := range strings.Split(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if !valid.MatchString(item) {
			return nil, fmt.Errorf("item %d of %s is not NAME=VALUE", i+1, setting)
		}
		name, value, _ := strings.Cut(item, "=")
		pairs = append(pairs, [2]string{strings.TrimSpace(name), strings.TrimSpace(value)})
	}
	return pairs, nil
}

// headers go with every request.
type headers map[string]string

func parseHeaders(text string) (headers, error) {
	if text == "" {
		return nil, nil
	}
	pairs, err := parsePairs("remote_headers", text, regexp.MustCompile(`^[\w.-]+ *=[ -~]*$`))
	parsed := headers{}
	for _, pair := range pairs {
		parsed[strings.ToLower(pair[0])] = pair[1]
	}
	return parsed, err
}

func (h headers) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}

func (headers) RequireTransportSecurity() bool { return false }

// redact is for a server that repeats a token in its complaint about it.
func (h headers) redact(text string) string {
	for _, value := range h {
		if words := strings.Fields(value); len(words) > 0 {
			text = strings.ReplaceAll(text, words[len(words)-1], "(hidden)")
		}
	}
	return text
}

func parsePlatform(text string) (*pb.Platform, error) {
	if text == "" {
		return nil, nil
	}
	pairs, err := parsePairs("remote_platform", text, regexp.MustCompile(`^[^=]+=.*$`))
	slices.SortFunc(pairs, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	platform := &pb.Platform{}
	for _, pair := range pairs {
		platform.Properties = append(platform.Properties, &pb.Platform_Property{Name: pair[0], Value: pair[1]})
	}
	return platform, err
}

// Limits is what a server says that it can do.
type Limits struct {
	// Batch is the most bytes in one batch, and Blob in one blob; 0 is no limit.
	Batch, Blob int64
	// ZstdStreams and ZstdBatches say where the server takes compressed data.
	ZstdStreams, ZstdBatches bool
	Updates, Executes        bool
}

// Capabilities asks the server what it can do.
func (c *Client) Capabilities(ctx context.Context) (Limits, error) {
	said, err := unary(ctx, c, pb.NewCapabilitiesClient(c.conn).GetCapabilities, &pb.GetCapabilitiesRequest{InstanceName: c.instance})
	if err != nil {
		return Limits{}, err
	}
	cache := said.GetCacheCapabilities()
	if functions := cache.GetDigestFunctions(); len(functions) > 0 && !slices.Contains(functions, pb.DigestFunction_SHA256) {
		return Limits{}, errors.New("it does not take SHA-256 digests")
	}
	return Limits{
		Batch: cache.GetMaxBatchTotalSizeBytes(), Blob: cache.GetMaxCasBlobSizeBytes(),
		ZstdStreams: slices.Contains(cache.GetSupportedCompressors(), pb.Compressor_ZSTD),
		ZstdBatches: slices.Contains(cache.GetSupportedBatchUpdateCompressors(), pb.Compressor_ZSTD),
		Updates:     cache.GetActionCacheUpdateCapabilities().GetUpdateEnabled(),
		Executes:    said.GetExecutionCapabilities().GetExecEnabled(),
	}, nil
}
