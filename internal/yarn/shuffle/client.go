package shuffle

import (
	"context"
	"crypto/hmac"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/yarn"
)

const (
	dialTimeout = 3 * time.Second
	// stallTimeout is how long a node may send nothing that it owes.
	stallTimeout = 30 * time.Second
	// patience covers a NodeManager's restart.
	patience = 10 * time.Second
)

// ErrUnreachable means that the node is at fault, and not one output on it.
var ErrUnreachable = errors.New("the NodeManager does not answer")

// Client fetches one job's map outputs.
type Client struct {
	app  yarn.AppID
	key  []byte
	http http.Transport
}

// NewClient returns a client that speaks inside TLS if config is not nil.
func NewClient(app yarn.AppID, key []byte, config *tls.Config) *Client {
	return &Client{app: app, key: key, http: http.Transport{
		DisableCompression: true, MaxIdleConnsPerHost: 16, MaxIdleConns: 256, IdleConnTimeout: stallTimeout / 2,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := rpc.Dial(ctx, address, config, dialTimeout)
			if err != nil {
				return nil, err
			}
			return impatient{conn}, nil
		},
	}}
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Fetch opens one partition of a map attempt's output and returns its length.
// The reader carries on where it was if the connection breaks.
func (c *Client) Fetch(ctx context.Context, node, attempt string, partition int) (io.ReadCloser, int64, error) {
	f := &fetch{client: c, ctx: ctx, url: &url.URL{
		Scheme: "http", Host: node, Path: "/mapOutput",
		RawQuery: fmt.Sprintf("job=job_%s&reduce=%d&map=%s", c.app.Digits(), partition, url.QueryEscape(attempt)),
	}}
	if err := f.open(); err != nil {
		return nil, 0, err
	}
	return f, f.length, nil
}

type fetch struct {
	client       *Client
	ctx          context.Context
	url          *url.URL
	body         io.ReadCloser
	length, read int64
	brokeAt      *int64
}

func (f *fetch) open() error {
	for start := time.Now(); ; {
		err := f.request()
		if !errors.Is(err, ErrUnreachable) || time.Since(start) > patience {
			return err
		}
		select {
		case <-f.ctx.Done():
			return f.ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (f *fetch) request() error {
	hash := sign(f.client.key, f.url.Port()+f.url.RequestURI())
	request := &http.Request{Method: http.MethodGet, URL: f.url, Header: http.Header{
		"name": {protocolName}, "version": {protocolVersion}, "UrlHash": {hash},
	}}
	response, err := f.client.http.RoundTrip(request.WithContext(f.ctx))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if err := f.accept(response, hash); err != nil {
		response.Body.Close()
		return err
	}
	f.body = response.Body
	return nil
}

// accept checks an answer, and reads up to the first byte that is still needed.
func (f *fetch) accept(response *http.Response, hash string) (err error) {
	body := response.Body
	if response.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(body, 1<<10))
		return fmt.Errorf("the NodeManager answered %d: %s", response.StatusCode, why)
	}
	if !hmac.Equal([]byte(response.Header.Get("ReplyHash")), []byte(sign(f.client.key, hash))) {
		return errors.New("the answer is not signed with the job's key")
	}
	number := func() (n int64) {
		if err == nil {
			n, err = readVint(body)
		}
		return n
	}
	skip := func(n int64) {
		if err == nil {
			_, err = io.CopyN(io.Discard, body, n)
		}
	}
	skip(number()) // the attempt
	f.length = number()
	number() // the raw length
	number() // the partition
	if skip(f.read); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return nil
}

func (f *fetch) Read(p []byte) (int, error) {
	for {
		n, err := f.body.Read(p)
		f.read += int64(n)
		switch {
		case err == nil || f.read == f.length:
			return n, err
		case n > 0:
			return n, nil // The next read fails again.
		case f.brokeAt != nil && *f.brokeAt == f.read:
			return 0, fmt.Errorf("the output breaks off after %d of %d bytes: %w", f.read, f.length, err)
		}
		f.brokeAt = new(f.read)
		f.body.Close()
		if err := f.open(); err != nil {
			return 0, err
		}
	}
}

func (f *fetch) Close() error { return f.body.Close() }
