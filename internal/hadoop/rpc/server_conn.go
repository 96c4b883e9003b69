package rpc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
)

const (
	// idleTimeout ends a connection on which nothing arrives. Clients that wait
	// for an answer ping more often than this.
	idleTimeout = 5 * time.Minute
	// maxIdleWorkers is how many goroutines a connection keeps between calls,
	// which saves growing a new stack for each.
	maxIdleWorkers = 32
)

type errorCode = commonpb.RpcResponseHeaderProto_RpcErrorCodeProto

type serverConn struct {
	*Server
	conn   net.Conn
	reader *frameReader
	writer *frameWriter
	// peer is the part of a Caller that all calls share.
	peer Caller

	slots   chan struct{} // one element for each call in flight
	handoff chan *serverCall
	idle    atomic.Int32
	workers sync.WaitGroup
}

type serverCall struct {
	caller  Caller
	name    string
	method  method
	request proto.Message
	cost    int64
}

// A refusal ends a connection, and is told to the client under a call's id.
type refusal struct {
	callID int32
	code   errorCode
	reason error
}

func (r *refusal) Error() string { return r.reason.Error() }

func malformed(err error) error {
	return &refusal{-1, commonpb.RpcResponseHeaderProto_FATAL_INVALID_RPC_HEADER, Errorf(ServerFault, "%v", err)}
}

// ServeConn answers one connection, which r reads from its first byte, until
// the client leaves or ctx ends. It closes the connection.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn, r *bufio.Reader) {
	c := &serverConn{
		Server: s, conn: conn, reader: &frameReader{r: r}, writer: newFrameWriter(conn),
		slots: make(chan struct{}, maxCalls), handoff: make(chan *serverCall),
	}
	defer c.workers.Wait()
	defer close(c.handoff)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })

	err := c.handshake(ctx)
	for err == nil {
		err = c.receive(ctx)
	}
	if _, ok := errors.AsType[tooLargeError](err); ok {
		err = malformed(err)
	}
	if r, ok := errors.AsType[*refusal](err); ok && ctx.Err() == nil {
		c.refuse(r)
	}
}

func (c *serverConn) refuse(r *refusal) {
	if class := ClassOf(r.reason); class != Standby && class != Retriable {
		c.config.Log.Info("refused a client", "address", c.conn.RemoteAddr(), "reason", r.reason)
	}
	c.fail(r.callID, r.code, r.reason)
	// Closing with input unread resets the connection, which may cost the
	// client the reason. It hangs up when it has read it.
	if c.conn.SetReadDeadline(time.Now().Add(2*time.Second)) == nil {
		_, _ = io.Copy(io.Discard, c.conn)
	}
}

// receive reads one frame and starts its call.
func (c *serverConn) receive(ctx context.Context) error {
	if err := c.conn.SetReadDeadline(time.Now().Add(idleTimeout)); err != nil {
		return err
	}
	size, err := c.reader.size(MaxRequest)
	if err != nil {
		return err
	}
	call := &serverCall{caller: c.peer, cost: int64(size) + callCost}
	select {
	case c.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := c.memory.Acquire(ctx, call.cost); err != nil {
		return err
	}
	if err := c.decode(call, size); err != nil || call.request == nil {
		c.release(call)
		return err
	}
	select {
	case c.handoff <- call:
	default:
		c.workers.Go(func() { c.work(ctx, call) })
	}
	return nil
}

// decode fills in the call. It leaves the request nil if there is nothing to run.
func (c *serverConn) decode(call *serverCall, size int) error {
	if size > c.reader.r.Buffered() {
		if err := c.conn.SetReadDeadline(time.Now().Add(ioTimeout)); err != nil {
			return err
		}
	}
	f, err := c.reader.body(size)
	if err != nil {
		return err
	}
	var header commonpb.RpcRequestHeaderProto
	if err := f.next(&header); err != nil {
		return malformed(err)
	}
	id := header.GetCallId()
	if id == pingCallID {
		return nil
	}
	var target commonpb.RequestHeaderProto
	if id < 0 || len(header.ClientId) != len(call.caller.ClientID) ||
		header.GetRpcKind() != commonpb.RpcKindProto_RPC_PROTOCOL_BUFFER || f.next(&target) != nil {
		return malformed(errors.New("expected a protobuf call with a call id and a 16-byte client id"))
	}
	call.caller.ClientID, call.caller.CallID, call.caller.Retry = [16]byte(header.ClientId), id, max(header.GetRetryCount(), 0)

	var known bool
	call.name = target.GetMethodName()
	if call.method, known = c.methods[methodName{target.GetDeclaringClassProtocolName(), call.name}]; !known {
		c.fail(id, commonpb.RpcResponseHeaderProto_ERROR_NO_SUCH_METHOD,
			Errorf(NoSuchMethod, "Howdah does not support the method %.100q of %.200q", call.name, target.GetDeclaringClassProtocolName()))
		return nil
	}
	request := call.method.newRequest()
	if err := f.next(request); err != nil {
		c.fail(id, commonpb.RpcResponseHeaderProto_ERROR_RPC_SERVER, Errorf(ServerFault, "read the request of %s: %v", call.name, err))
		return nil
	}
	call.request = request
	return nil
}

func (c *serverConn) release(call *serverCall) {
	c.memory.Release(call.cost)
	<-c.slots
}

func (c *serverConn) work(ctx context.Context, call *serverCall) {
	for call != nil {
		c.answer(ctx, call)
		c.release(call)
		call = nil
		if c.idle.Add(1) <= maxIdleWorkers {
			call = <-c.handoff
		}
		c.idle.Add(-1)
	}
}

func (c *serverConn) answer(ctx context.Context, call *serverCall) {
	id := call.caller.CallID
	response, err := c.run(ctx, call)
	if ctx.Err() != nil {
		// The error may only say that the server is stopping. A client that
		// loses the connection instead takes the call elsewhere.
		return
	}
	if err != nil {
		c.fail(id, commonpb.RpcResponseHeaderProto_ERROR_APPLICATION, err)
		return
	}
	err = c.writer.send(len(c.slots) > 1, MaxResponse, successHeader(id), response)
	if _, ok := errors.AsType[encodeError](err); ok {
		c.config.Log.Error("cannot encode a response", "method", call.name, "error", err)
		c.fail(id, commonpb.RpcResponseHeaderProto_ERROR_SERIALIZING_RESPONSE, Errorf(ServerFault, "encode the response of %s: %v", call.name, err))
	}
}

// run confines a panic to its call. Otherwise the client would carry the same
// call to each replica in turn, and stop them all.
func (c *serverConn) run(ctx context.Context, call *serverCall) (response proto.Message, err error) {
	defer func() {
		if p := recover(); p != nil {
			c.config.Log.Error("a handler panicked", "method", call.name, "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
			err = Errorf(ServerFault, "%s failed with an internal error; the server's log has the details", call.name)
		}
	}()
	return call.method.run(WithCaller(ctx, &call.caller), call.request)
}

func successHeader(callID int32) *commonpb.RpcResponseHeaderProto {
	return &commonpb.RpcResponseHeaderProto{CallId: new(uint32(callID)), Status: commonpb.RpcResponseHeaderProto_SUCCESS.Enum()}
}

func (c *serverConn) fail(callID int32, code errorCode, reason error) {
	status := commonpb.RpcResponseHeaderProto_ERROR
	if code >= commonpb.RpcResponseHeaderProto_FATAL_UNKNOWN {
		status = commonpb.RpcResponseHeaderProto_FATAL
	}
	class := ClassOf(reason)
	if class == "" {
		class = IOException
	}
	// A failed write closes the connection, which the reader notices.
	_ = c.writer.send(false, MaxResponse, &commonpb.RpcResponseHeaderProto{
		CallId: new(uint32(callID)), Status: &status, ServerIpcVersionNum: new(uint32(version)),
		ErrorDetail: &code, ExceptionClassName: &class, ErrorMsg: new(reason.Error()),
	})
}
