package rpc

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
	"github.com/howdah-project/howdah/internal/hadoop/sasl"
)

// probeAfter is the silence after which a client with calls in flight checks
// that the server is alive. Hadoop's ping gets no answer, so the probe is a
// call to a method that no server has: any server refuses it at once.
const (
	probeAfter  = 250 * time.Millisecond
	probeMethod = "areYouThere"
)

// A brokenError is a failure of the connection, which another may not have.
type brokenError struct{ error }

func (e brokenError) Unwrap() error { return e.error }

type clientCall struct {
	id, retry int32
	method    string
	request   proto.Message
	response  proto.Message
}

// A pendingCall is owned by whoever takes it out of clientConn.pending.
type pendingCall struct {
	response proto.Message
	done     chan error
}

type clientConn struct {
	client   *Client
	address  string
	patience time.Duration

	// ctx ends, with the reason as its cause, when the connection fails.
	ctx  context.Context
	fail context.CancelCauseFunc
	// ready is closed when reader and writer are set and calls may be sent.
	ready  chan struct{}
	reader *frameReader
	writer *frameWriter
	// heard is set whenever bytes arrive, and answered by the first success.
	heard, answered atomic.Bool

	mu      sync.Mutex
	pending map[int32]pendingCall
}

func newClientConn(client *Client, address string, patience time.Duration) *clientConn {
	c := &clientConn{client: client, address: address, patience: patience, ready: make(chan struct{}), pending: map[int32]pendingCall{}}
	c.ctx, c.fail = context.WithCancelCause(client.ctx)
	return c
}

// run opens the connection and reads it until it fails.
func (c *clientConn) run() {
	conn, err := Dial(c.ctx, c.address, c.client.config.TLS, c.patience)
	if err != nil {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted {
			err = brokenError{err}
		}
		c.fail(err)
		return
	}
	defer conn.Close()
	context.AfterFunc(c.ctx, func() { conn.Close() })
	if err := c.handshake(conn); err != nil {
		c.fail(err)
		return
	}
	close(c.ready)
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	watchdog.Go(c.watch)
	for err == nil {
		err = c.receive()
	}
	c.fail(err)
}

// Dial connects to a server's port for Hadoop's protocols, inside TLS if
// config is not nil.
func Dial(ctx context.Context, address string, config *tls.Config, timeout time.Duration) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: timeout}
	if config != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", address)
	}
	return dialer.DialContext(ctx, "tcp", address)
}

// A listeningReader notes that bytes have arrived.
type listeningReader struct {
	conn  net.Conn
	heard *atomic.Bool
}

func (r listeningReader) Read(p []byte) (int, error) {
	n, err := r.conn.Read(p)
	r.heard.Store(true)
	return n, err
}

func (c *clientConn) handshake(conn net.Conn) error {
	config := &c.client.config
	c.reader = &frameReader{r: bufio.NewReaderSize(listeningReader{conn, &c.heard}, 16<<10)}
	c.writer = newFrameWriter(conn)
	if err := conn.SetReadDeadline(time.Now().Add(c.patience)); err != nil {
		return brokenError{err}
	}
	connection := &commonpb.IpcConnectionContextProto{Protocol: &config.Protocol}
	switch {
	case config.Token != nil:
		c.writer.queue = append([]byte(Magic), version, 0, authSASL)
		if err := c.authenticate(); err != nil {
			return err
		}
	case config.RequirePrivacy && config.TLS == nil:
		return errors.New("an encrypted connection needs a token or the cluster's certificate authority")
	default:
		c.writer.queue = append([]byte(Magic), version, 0, authNone)
		connection.UserInfo = &commonpb.UserInformationProto{EffectiveUser: &config.User}
	}
	if err := errors.Join(c.writer.send(false, maxHandshake, c.header(contextCallID, -1), connection), conn.SetReadDeadline(time.Time{})); err != nil {
		return brokenError{err}
	}
	return nil
}

func (c *clientConn) authenticate() error {
	config := &c.client.config
	m, err := c.exchange(&commonpb.RpcSaslProto{State: commonpb.RpcSaslProto_NEGOTIATE.Enum()})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(m.Auths, func(a *commonpb.RpcSaslProto_SaslAuth) bool {
		return a.GetMethod() == methodToken && a.GetMechanism() == digestMD5
	})
	if i < 0 {
		return fmt.Errorf("%s takes no tokens", c.address)
	}
	accept := []sasl.QOP{sasl.Auth, sasl.Integrity, sasl.Privacy}
	if config.RequirePrivacy && config.TLS == nil {
		accept = []sasl.QOP{sasl.Privacy}
	}
	auth, encode := m.Auths[i], base64.StdEncoding.EncodeToString
	exchange, response, err := sasl.Respond(auth.Challenge, auth.GetProtocol()+"/"+auth.GetServerId(),
		encode(config.Token.Identifier), encode(config.Token.Password), accept...)
	if err != nil {
		return err
	}
	auth.Challenge = nil
	m, err = c.exchange(&commonpb.RpcSaslProto{State: commonpb.RpcSaslProto_INITIATE.Enum(), Token: response, Auths: m.Auths[i : i+1]})
	if err != nil {
		return err
	}
	layer, err := exchange.Finish(m.Token)
	if layer != nil {
		c.reader = c.reader.unwrapped(layer, new(commonpb.RpcResponseHeaderProto), MaxResponse)
		c.writer.layer, c.writer.wrapHeader = layer, c.header(saslCallID, -1)
	}
	return err
}

// exchange sends one SASL message and returns the answer.
func (c *clientConn) exchange(m *commonpb.RpcSaslProto) (*commonpb.RpcSaslProto, error) {
	if err := c.writer.send(false, maxHandshake, c.header(saslCallID, -1), m); err != nil {
		return nil, brokenError{err}
	}
	header, f, err := c.read(maxHandshake)
	if err != nil {
		return nil, err
	}
	if err := errorIn(header); err != nil {
		return nil, err
	}
	m = new(commonpb.RpcSaslProto)
	return m, f.next(m)
}

func (c *clientConn) header(callID, retry int32) *commonpb.RpcRequestHeaderProto {
	return &commonpb.RpcRequestHeaderProto{
		RpcKind: commonpb.RpcKindProto_RPC_PROTOCOL_BUFFER.Enum(), RpcOp: commonpb.RpcRequestHeaderProto_RPC_FINAL_PACKET.Enum(),
		CallId: &callID, ClientId: c.client.id[:], RetryCount: &retry,
	}
}

func (c *clientConn) read(limit int) (*commonpb.RpcResponseHeaderProto, frame, error) {
	header := new(commonpb.RpcResponseHeaderProto)
	f, err := c.reader.read(limit)
	if err == nil {
		err = f.next(header)
	}
	if err != nil {
		return nil, nil, brokenError{err}
	}
	return header, f, nil
}

func errorIn(header *commonpb.RpcResponseHeaderProto) error {
	if header.GetStatus() == commonpb.RpcResponseHeaderProto_SUCCESS {
		return nil
	}
	e := &Error{Class: header.GetExceptionClassName(), Message: header.GetErrorMsg()}
	if e.Class == "" {
		e.Class = IOException
	}
	return e
}

// receive reads one answer and hands it to its call.
func (c *clientConn) receive() error {
	header, f, err := c.read(MaxResponse)
	if err != nil {
		return err
	}
	err = errorIn(header)
	if header.GetStatus() == commonpb.RpcResponseHeaderProto_FATAL {
		return err
	}
	if call, ok := c.take(int32(header.GetCallId())); ok {
		if err == nil {
			c.answered.Store(true)
			err = f.next(call.response)
		}
		call.done <- err
	}
	return nil
}

func (c *clientConn) take(id int32) (pendingCall, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call, ok := c.pending[id]
	delete(c.pending, id)
	return call, ok
}

func (c *clientConn) send(busy bool, call *clientCall) error {
	target := &commonpb.RequestHeaderProto{MethodName: &call.method, DeclaringClassProtocolName: &c.client.config.Protocol, ClientProtocolVersion: new(uint64(1))}
	return c.writer.send(busy, MaxRequest, c.header(call.id, call.retry), target, call.request)
}

// call makes one attempt.
func (c *clientConn) call(ctx context.Context, call *clientCall) error {
	select {
	case <-c.ready:
	case <-c.ctx.Done():
		return c.cause()
	case <-ctx.Done():
		return ctx.Err()
	}
	done := make(chan error, 1)
	c.mu.Lock()
	c.pending[call.id] = pendingCall{call.response, done}
	busy := len(c.pending) > 1
	c.mu.Unlock()

	// A failed write closes the connection, and the reader reports that.
	err := c.send(busy, call)
	if _, unsent := errors.AsType[encodeError](err); !unsent {
		select {
		case err := <-done:
			return err
		case <-c.ctx.Done():
			err = c.cause()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if _, ok := c.take(call.id); !ok {
		return <-done // The answer is being decoded.
	}
	return err
}

func (c *clientConn) cause() error {
	if c.client.ctx.Err() != nil {
		return ErrClosed
	}
	return context.Cause(c.ctx)
}

// watch fails the connection when calls wait and the server says nothing. It
// counts ticks, not time, so a pause of this process is not held against the server.
func (c *clientConn) watch() {
	var probes sync.WaitGroup
	defer probes.Wait()
	ticker := time.NewTicker(probeAfter)
	defer ticker.Stop()
	for silence := time.Duration(0); ; {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		c.mu.Lock()
		waiting := len(c.pending) > 0
		c.mu.Unlock()
		if c.heard.Swap(false) || !waiting {
			silence = 0
			continue
		}
		if silence += probeAfter; silence == probeAfter {
			probes.Go(func() {
				_ = c.send(false, &clientCall{id: c.client.nextCallID(), method: probeMethod, request: new(commonpb.UserInformationProto)})
			})
		} else if silence > c.patience {
			c.fail(brokenError{fmt.Errorf("silent for %s: %w", c.patience, os.ErrDeadlineExceeded)})
		}
	}
}
