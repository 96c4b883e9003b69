package rpc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

const testProtocol = "test.Protocol"

// message has one required string field.
type message = commonpb.GetDelegationTokenRequestProto

type handler = func(ctx context.Context, text string) (string, error)

var testKey = token.Key{ID: 1, Secret: []byte("secret")}

func tokenOf(user string) *token.Token { return new(testKey.Issue(token.KindHDFS, []byte(user))) }

func whoAmI(ctx context.Context, text string) (string, error) {
	c := CallerOf(ctx)
	return fmt.Sprintf("%s private=%t %s", c.User, c.Private, text), nil
}

func newServer(config ServerConfig, h handler) *Server {
	config.Authenticate = func(_ context.Context, id []byte) (string, []byte, error) {
		return string(id), testKey.Sign(token.KindHDFS, id), nil
	}
	s := NewServer(config)
	Handle(s, testProtocol, "run", func(ctx context.Context, req *message) (*message, error) {
		text, err := h(ctx, req.GetRenewer())
		return &message{Renewer: &text}, err
	})
	Handle(s, testProtocol, "forget", func(context.Context, *message) (*message, error) { return &message{}, nil })
	return s
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// serve starts a server, and returns its address and a function that tells it to stop.
func serve(t *testing.T, config ServerConfig, h handler) (string, func()) {
	listener := listen(t)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- newServer(config, h).Serve(ctx, listener) }()
	t.Cleanup(func() { <-done })
	return listener.Addr().String(), stop
}

func connect(t *testing.T, config ClientConfig, addresses ...string) *Client {
	config.Addresses, config.Protocol = addresses, testProtocol
	c := NewClient(config)
	t.Cleanup(c.Close)
	return c
}

func call(ctx context.Context, c *Client, method, text string) (string, error) {
	var response message
	err := c.Call(ctx, method, &message{Renewer: &text}, &response)
	return response.GetRenewer(), err
}

func TestWhoGetsIn(t *testing.T) {
	forged := tokenOf("mallory")
	forged.Identifier = []byte("admin")
	for _, tc := range []struct {
		name        string
		server      ServerConfig
		client      ClientConfig
		want, class string
	}{
		{"token", ServerConfig{}, ClientConfig{Token: tokenOf("ann"), User: "admin"}, "ann private=false", ""},
		{"server wants privacy", ServerConfig{RequirePrivacy: true}, ClientConfig{Token: tokenOf("ann")}, "ann private=true", ""},
		{"client wants privacy", ServerConfig{}, ClientConfig{Token: tokenOf("ann"), RequirePrivacy: true}, "ann private=true", ""},
		{"simple", ServerConfig{AllowSimple: true}, ClientConfig{User: "bob"}, "bob private=false", ""},
		{"no token", ServerConfig{}, ClientConfig{User: "bob"}, "needs a token", AccessControl},
		{"no user", ServerConfig{AllowSimple: true}, ClientConfig{}, "named no user", AccessControl},
		{"simple in the clear", ServerConfig{AllowSimple: true, RequirePrivacy: true}, ClientConfig{User: "bob"}, "needs encryption", AccessControl},
		{"forged token", ServerConfig{AllowSimple: true}, ClientConfig{Token: forged}, "password does not match", InvalidToken},
	} {
		t.Run(tc.name, func(t *testing.T) {
			address, _ := serve(t, tc.server, whoAmI)
			got, err := call(t.Context(), connect(t, tc.client, address), "run", "")
			if err != nil {
				got = err.Error()
			}
			if ClassOf(err) != tc.class || !strings.Contains(got, tc.want) {
				t.Errorf("got %q of class %q, want %q of class %q", got, ClassOf(err), tc.want, tc.class)
			}
		})
	}
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	for _, private := range []bool{false, true} {
		address, _ := serve(t, ServerConfig{RequirePrivacy: private}, func(_ context.Context, text string) (string, error) { return text, nil })
		c := connect(t, ClientConfig{Token: tokenOf("ann")}, address)
		var calls sync.WaitGroup
		for i := range 2 * maxCalls {
			calls.Go(func() {
				want := fmt.Sprint(i, ";")
				if i%100 == 0 {
					want = strings.Repeat(want, keptBuffer) // many SASL pieces
				}
				if got, err := call(t.Context(), c, "run", want); got != want {
					t.Errorf("call %d, private %t: got %.20q, %v", i, private, got, err)
				}
			})
		}
		calls.Wait()
	}
}

func TestAFailedCallLeavesTheConnectionUsable(t *testing.T) {
	address, _ := serve(t, ServerConfig{}, func(ctx context.Context, text string) (string, error) {
		switch text {
		case "missing":
			return "", fmt.Errorf("open: %w", Errorf(FileNotFound, "no /a"))
		case "plain":
			return "", io.ErrShortWrite
		case "panic":
			panic("bug")
		}
		return CallerOf(ctx).Address.String(), nil
	})
	c := connect(t, ClientConfig{Token: tokenOf("ann")}, address)
	before, _ := call(t.Context(), c, "run", "")
	for _, tc := range []struct{ method, text, class, want string }{
		{"run", "missing", FileNotFound, "open: no /a"},
		{"run", "plain", IOException, "short write"},
		{"run", "panic", ServerFault, "internal error"},
		{"run", strings.Repeat("x", MaxRequest), "", "over the limit"},
		{"forget", "", ServerFault, "renewer"},
		{"createSnapshot", "", NoSuchMethod, `"createSnapshot"`},
	} {
		_, err := call(t.Context(), c, tc.method, tc.text)
		if err == nil || ClassOf(err) != tc.class || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s %.10s: got %v of class %q", tc.method, tc.text, err, ClassOf(err))
		}
		if errors.Is(err, fs.ErrNotExist) != (tc.class == FileNotFound) {
			t.Errorf("%v: wrong match with fs.ErrNotExist", err)
		}
	}
	if after, err := call(t.Context(), c, "run", ""); err != nil || after != before {
		t.Errorf("the connection was %s and is %s: %v", before, after, err)
	}
}

func TestACallKeepsItsIdentityAcrossServers(t *testing.T) {
	seen := make(chan Caller, 10)
	note := func(ctx context.Context) { seen <- *CallerOf(ctx) }
	standby, _ := serve(t, ServerConfig{}, func(ctx context.Context, _ string) (string, error) {
		note(ctx)
		return "", Errorf(Standby, "not the leader")
	})
	entered := make(chan struct{})
	dying, kill := serve(t, ServerConfig{}, func(ctx context.Context, _ string) (string, error) {
		note(ctx)
		close(entered)
		<-ctx.Done()
		return "", ctx.Err()
	})
	go func() { <-entered; kill() }()
	var warm atomic.Bool
	leader, _ := serve(t, ServerConfig{}, func(ctx context.Context, _ string) (string, error) {
		note(ctx)
		if !warm.Swap(true) {
			return "", Errorf(Retriable, "starting")
		}
		return "done", nil
	})
	// A listener that never accepts behaves as a frozen process does.
	frozen := listen(t).Addr().String()

	c := connect(t, ClientConfig{Token: tokenOf("ann")}, standby, frozen, dying, leader)
	if got, err := call(t.Context(), c, "run", ""); got != "done" {
		t.Fatal(got, err)
	}
	last := <-seen
	for range 3 {
		next := <-seen
		if next.ClientID != last.ClientID || next.CallID != last.CallID || next.Retry <= last.Retry {
			t.Errorf("attempt %+v follows %+v", next, last)
		}
		last = next
	}
}

func TestASilentServerIsLeft(t *testing.T) {
	t.Parallel()
	leader, _ := serve(t, ServerConfig{AllowSimple: true}, whoAmI)
	// Without a token there is no handshake to wait for, so only the probe can tell.
	c := connect(t, ClientConfig{User: "bob"}, listen(t).Addr().String(), leader)
	if _, err := call(t.Context(), c, "run", ""); err != nil {
		t.Fatal(err)
	}
}

func TestGivingUpNamesEachServer(t *testing.T) {
	standby, _ := serve(t, ServerConfig{}, func(context.Context, string) (string, error) { return "", Errorf(Standby, "no leader") })
	closed := listen(t)
	closed.Close()
	c := connect(t, ClientConfig{Token: tokenOf("ann"), RetryFor: NoRetry}, closed.Addr().String(), standby)
	_, err := call(t.Context(), c, "run", "")
	for _, want := range []string{closed.Addr().String(), standby + ": no leader"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v does not mention %q", err, want)
		}
	}
}

func TestCancelAndClose(t *testing.T) {
	entered := make(chan struct{})
	address, _ := serve(t, ServerConfig{}, func(ctx context.Context, _ string) (string, error) {
		entered <- struct{}{}
		<-ctx.Done()
		return "", nil
	})
	c := connect(t, ClientConfig{Token: tokenOf("ann")}, address)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-entered; cancel(); <-entered; c.Close() }()
	if _, err := call(ctx, c, "run", ""); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	if _, err := call(t.Context(), c, "run", ""); !errors.Is(err, ErrClosed) {
		t.Errorf("closed: %v", err)
	}
}

func TestALargeFrameIsRefusedBeforeItIsRead(t *testing.T) {
	address, _ := serve(t, ServerConfig{}, whoAmI)
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write(binary.BigEndian.AppendUint32([]byte("hrpc\x09\x00\xdf"), maxHandshake+1)); err != nil {
		t.Fatal(err)
	}
	f, err := (&frameReader{r: bufio.NewReader(conn)}).read(maxHandshake)
	var header commonpb.RpcResponseHeaderProto
	if err != nil || f.next(&header) != nil || !strings.Contains(header.GetErrorMsg(), "over the limit") {
		t.Errorf("got %v, %v", &header, err)
	}
}

// FuzzServer checks that no bytes get a call past a server that needs a token.
func FuzzServer(f *testing.F) {
	c := &clientConn{client: NewClient(ClientConfig{})}
	for _, auth := range []byte{authNone, authSASL} {
		b := append([]byte(Magic), version, 0, auth)
		if auth == authSASL {
			b, _ = appendFrame(b, c.header(saslCallID, -1), &commonpb.RpcSaslProto{State: commonpb.RpcSaslProto_NEGOTIATE.Enum()})
			b, _ = appendFrame(b, c.header(saslCallID, -1), &commonpb.RpcSaslProto{
				State: commonpb.RpcSaslProto_INITIATE.Enum(),
				Auths: []*commonpb.RpcSaslProto_SaslAuth{{Method: new(methodSimple), Mechanism: new("")}},
			})
		}
		b, _ = appendFrame(b, c.header(contextCallID, -1), &commonpb.IpcConnectionContextProto{UserInfo: &commonpb.UserInformationProto{EffectiveUser: new("admin")}})
		b, _ = appendFrame(b, c.header(1, 0),
			&commonpb.RequestHeaderProto{MethodName: new("run"), DeclaringClassProtocolName: new(testProtocol), ClientProtocolVersion: new(uint64(1))},
			&message{Renewer: new("")})
		f.Add(b)
	}
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		s := newServer(ServerConfig{}, func(context.Context, string) (string, error) {
			t.Error("the handler ran")
			return "", nil
		})
		near, far := net.Pipe()
		go func() {
			_, _ = far.Read(make([]byte, maxHandshake))
			_, _ = far.Read(make([]byte, maxHandshake))
			far.Close()
		}()
		s.ServeConn(t.Context(), drained{near}, bufio.NewReader(bytes.NewReader(input)))
	})
}

// drained is a connection whose input has all been read.
type drained struct{ net.Conn }

func (drained) Read([]byte) (int, error) { return 0, io.EOF }
