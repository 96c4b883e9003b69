package port

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/howdah-project/howdah/internal/pki"
)

const (
	// greetingTimeout is how long a connection may take to show its protocol.
	greetingTimeout = 30 * time.Second
	tlsHandshake    = 0x16
	http2ALPN       = "h2"
)

// Port is a bound port. Register routes and protocols, then call Serve.
type Port struct {
	listener  net.Listener
	tls       *tls.Config
	log       *slog.Logger
	mux       *http.ServeMux
	protocols map[string]*branch
}

// Listen binds the address.
func Listen(address string, id *pki.Identity, log *slog.Logger) (*Port, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &Port{
		listener:  listener,
		tls:       id.ServerTLS(),
		log:       log,
		mux:       http.NewServeMux(),
		protocols: map[string]*branch{},
	}, nil
}

// Protocol returns the TLS connections that choose the ALPN name. Their
// handshake is done, and they may lack a client certificate.
func (p *Port) Protocol(alpn string) net.Listener {
	if p.protocols[alpn] == nil {
		p.protocols[alpn] = newBranch(p.listener.Addr())
		p.tls.NextProtos = append(p.tls.NextProtos, alpn)
	}
	return p.protocols[alpn]
}

// Hadoop returns the connections that are not TLS, each a *net.TCPConn from
// which nothing has been read, and the TLS ones that choose pki.HadoopALPN.
func (p *Port) Hadoop() net.Listener { return p.Protocol(pki.HadoopALPN) }

// Serve accepts connections until the context ends, then closes the port.
func (p *Port) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var calls inFlight
	server := &http.Server{
		Handler:     calls.track(p.mux),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(p.log.Handler(), slog.LevelDebug),
		IdleTimeout: 5 * time.Minute,
		HTTP2:       &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	connect := p.Protocol(http2ALPN)
	var workers sync.WaitGroup
	workers.Go(func() { _ = server.Serve(connect) }) // it fails only by being closed
	workers.Go(func() {
		<-ctx.Done()
		p.Close()
		server.Close()
		calls.drain()
	})
	defer workers.Wait()
	defer cancel()

	for {
		conn, err := p.listener.Accept()
		switch {
		case err == nil:
			workers.Go(func() { p.route(ctx, conn.(*net.TCPConn)) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // out of descriptors, most likely, which passes
			p.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// Close releases the port and ends every protocol's listener.
func (p *Port) Close() {
	p.listener.Close()
	for _, b := range p.protocols {
		b.Close()
	}
}

func (p *Port) route(ctx context.Context, tcp *net.TCPConn) {
	keep := context.AfterFunc(ctx, func() { tcp.Close() })
	conn, alpn, err := p.greet(tcp)
	keep()
	if err == nil && p.protocols[alpn] == nil {
		err = fmt.Errorf("protocol %q is not served here", alpn)
	}
	if err != nil {
		p.log.Debug("dropped a connection", "from", tcp.RemoteAddr(), "error", err)
		tcp.Close()
		return
	}
	p.protocols[alpn].deliver(conn)
}

// greet finds out which protocol a connection speaks.
func (p *Port) greet(tcp *net.TCPConn) (conn net.Conn, alpn string, err error) {
	if err := tcp.SetDeadline(time.Now().Add(greetingTimeout)); err != nil {
		return nil, "", err
	}
	first, err := peek(tcp)
	if err != nil {
		return nil, "", err
	}
	conn, alpn = tcp, pki.HadoopALPN
	if first == tlsHandshake {
		secure := tls.Server(tcp, p.tls)
		if err := secure.Handshake(); err != nil {
			return nil, "", err
		}
		conn, alpn = secure, secure.ConnectionState().NegotiatedProtocol
	}
	return conn, alpn, tcp.SetDeadline(time.Time{})
}

// peek returns the first byte without consuming it. A buffering wrapper would
// hide the socket from sendfile.
func peek(tcp *net.TCPConn) (byte, error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	var first [1]byte
	var n int
	var recvErr error
	err = raw.Read(func(fd uintptr) bool {
		n, _, recvErr = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(recvErr, syscall.EAGAIN)
	})
	if err = errors.Join(err, recvErr); err == nil && n == 0 {
		err = errors.New("closed without a word")
	}
	return first[0], err
}

// branch is the listener of one protocol.
type branch struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newBranch(addr net.Addr) *branch {
	return &branch{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (b *branch) deliver(conn net.Conn) {
	select {
	case b.conns <- conn:
	case <-b.closed:
		conn.Close()
	}
}

func (b *branch) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

func (b *branch) Close() error {
	b.once.Do(func() { close(b.closed) })
	return nil
}

func (b *branch) Addr() net.Addr { return b.addr }
