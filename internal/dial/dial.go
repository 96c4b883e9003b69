// Package dial makes Connect clients for Howdah's own services, and finds the
// leader of a Raft group.
package dial

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/pki"
)

// patience bounds each stage of noticing a frozen or unplugged peer.
const patience = 2 * time.Second

// Client returns an HTTP/2 client that shows the identity and accepts only
// servers with the role. A broken connection surfaces as CodeUnavailable,
// whether it breaks before a call or in the middle of one.
func Client(id *pki.Identity, serverRole string) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	return &http.Client{Transport: transport{&http.Transport{
		DialContext:         (&net.Dialer{Timeout: patience}).DialContext,
		TLSClientConfig:     id.ClientTLS(serverRole),
		TLSHandshakeTimeout: patience,
		IdleConnTimeout:     time.Minute,
		Protocols:           &protocols,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: patience, PingTimeout: patience},
	}}}
}

// URL returns the base URL of the services at a host:port.
func URL(endpoint string) string { return "https://" + endpoint }

// transport marks the failures of a connection. Connect would report one in
// mid-stream as the peer's violation of the protocol.
type transport struct{ *http.Transport }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.Transport.RoundTrip(req)
	if err != nil {
		return nil, broken(req.Context(), err)
	}
	resp.Body = body{resp.Body, req.Context()}
	return resp, nil
}

type body struct {
	io.ReadCloser
	ctx context.Context
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = broken(b.ctx, err)
	}
	return n, err
}

func broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return err
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok { // the caller knows which address it was
		err = errno
	}
	// Only the text is kept: a dial's own time-out must not pass for the caller's.
	return connect.NewError(connect.CodeUnavailable, errors.New(err.Error()))
}
