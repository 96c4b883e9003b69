package rpc

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/clock"
)

// A Caller is who makes a call, and which call it is.
type Caller struct {
	User string
	// Token is the identifier of the token that the connection was opened with.
	// It is nil if the server took the client's word for the user.
	Token []byte
	// Address is the client's end of the connection.
	Address net.Addr
	// Private is whether the connection is encrypted.
	Private bool

	// ClientID and CallID stay the same when an HDFS client sends a call again.
	ClientID [16]byte
	CallID   int32
	// Retry counts the earlier attempts, which may not have reached any server.
	Retry int32
}

type callerKey struct{}

// WithCaller returns a context such as a handler is given.
func WithCaller(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns the caller from a handler's context.
func CallerOf(ctx context.Context) *Caller { return ctx.Value(callerKey{}).(*Caller) }

// ServerConfig says whom a server lets in.
type ServerConfig struct {
	// Authenticate returns the user for whom a token's identifier stands and the
	// password that goes with it. The server then checks that the client knows
	// the password, so the identifier is not to be trusted yet. An [*Error] such
	// as [Standby] reaches the client as it is, any other as [InvalidToken].
	Authenticate func(ctx context.Context, identifier []byte) (user string, password []byte, err error)
	// AllowSimple believes the user name of a client that has no token.
	AllowSimple bool
	// RequirePrivacy refuses connections that have neither TLS nor SASL privacy.
	RequirePrivacy bool
	// Log may be nil.
	Log *slog.Logger
}

const (
	// maxCalls limits the calls in flight on one connection.
	maxCalls = 256
	// memoryBudget limits the requests in flight on all connections. Each costs
	// its size, and callCost for its goroutine.
	memoryBudget = 512 << 20
	callCost     = 16 << 10
)

// A Server answers calls to the methods that were registered with [Handle].
type Server struct {
	config  ServerConfig
	methods map[methodName]method
	memory  *semaphore.Weighted
}

type methodName struct{ protocol, name string }

type method struct {
	newRequest func() proto.Message
	run        func(context.Context, proto.Message) (proto.Message, error)
}

// NewServer returns a server with no methods.
func NewServer(config ServerConfig) *Server {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	return &Server{config: config, methods: map[methodName]method{}, memory: semaphore.NewWeighted(memoryBudget)}
}

// Handle registers a method, before the server serves. Handlers run
// concurrently. Their context holds the [Caller], and ends with the connection.
func Handle[Req any, ReqPtr interface {
	*Req
	proto.Message
}, Resp proto.Message](s *Server, protocol, name string, handler func(context.Context, ReqPtr) (Resp, error)) {
	s.methods[methodName{protocol, name}] = method{
		newRequest: func() proto.Message { return ReqPtr(new(Req)) },
		run: func(ctx context.Context, req proto.Message) (proto.Message, error) {
			return handler(ctx, req.(ReqPtr))
		},
	}
}

// Serve answers the listener's connections until ctx ends or the listener is
// closed. It returns nil once it has closed them all and their handlers are done.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	Accept(ctx, listener, s.config.Log, func(ctx context.Context, conn net.Conn) {
		s.ServeConn(ctx, conn, bufio.NewReaderSize(conn, 16<<10))
	})
	return nil
}

// Accept runs serve for each connection, until ctx ends or the listener is
// closed. Then it closes the listener and the connections, and waits for serve.
func Accept(ctx context.Context, listener net.Listener, log *slog.Logger, serve func(context.Context, net.Conn)) {
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		if err == nil {
			connections.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				serve(ctx, conn)
			})
			continue
		}
		if ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		// Such as running out of file descriptors, which passes.
		log.Warn("cannot accept a connection", "error", err)
		if !clock.Sleep(ctx, 100*time.Millisecond) {
			return
		}
	}
}
