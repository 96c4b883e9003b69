package port

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/pki"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newCluster returns a function that issues its identities.
func newCluster(t *testing.T) func(pki.Peer) *pki.Identity {
	authority := must(pki.NewAuthority("c1"))
	return func(peer pki.Peer) *pki.Identity { return must(authority.Issue(t.TempDir(), peer, "127.0.0.1")) }
}

func serve(t *testing.T, id *pki.Identity, register func(*Port)) (address string) {
	p := must(Listen("127.0.0.1:0", id, slog.New(slog.DiscardHandler)))
	register(p)
	served := make(chan error)
	go func() { served <- p.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return p.listener.Addr().String()
}

func TestWhoMayCall(t *testing.T) {
	issue, other := newCluster(t), newCluster(t)
	manager, agent := issue(pki.Peer{Role: api.Manager, Host: "h1"}), issue(pki.Peer{Role: api.Agent, Host: "h2"})
	address := serve(t, manager, func(p *Port) {
		p.Allow(api.Agent, pki.User).Handle("/call", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			fmt.Fprint(w, "served ", Caller(req.Context()), ", admin: ", RequireUser(req.Context(), "ann") == nil)
		}))
	})
	stranger := other(pki.Peer{Role: api.Agent, Host: "h2"})
	intruder := stranger.ClientTLS(api.Manager)
	intruder.RootCAs = agent.ClientTLS(api.Manager).RootCAs
	intruder.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &intruder.Certificates[0], nil }
	for _, c := range []struct {
		name   string
		config *tls.Config
		want   string
	}{
		{"an allowed role", agent.ClientTLS(api.Manager), "served agent of host h2, admin: false"},
		{"the admin", issue(pki.Peer{Role: pki.User, User: "ann"}).ClientTLS(api.Manager), "served user ann, admin: true"},
		{"another user", issue(pki.Peer{Role: pki.User, User: "bob"}).ClientTLS(api.Manager), "served user bob, admin: false"},
		{"another role", manager.ClientTLS(api.Manager), "manager of host h1 may not call /call"},
		{"no certificate", must(pki.AnonymousTLS(agent.CA(), api.Manager)), "a caller without a certificate may not call"},
		{"a caller of another cluster", intruder, "no connection"},
		{"a server of another cluster", stranger.ClientTLS(api.Manager), "unknown authority"},
		{"a server of another role", agent.ClientTLS(api.NameNode), "not namenode.howdah"},
	} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: c.config, ForceAttemptHTTP2: true}}
		resp, err := client.Post("https://"+address+"/call", "application/json", nil)
		got := fmt.Sprint("no connection: ", err)
		if err == nil {
			got = string(must(io.ReadAll(resp.Body)))
			resp.Body.Close()
		}
		if client.CloseIdleConnections(); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestHadoopConnectionsArriveWhole(t *testing.T) {
	id := newCluster(t)(pki.Peer{Role: api.NameNode, Host: "h1"})
	var hadoop net.Listener
	address := serve(t, id, func(p *Port) { hadoop = p.Hadoop() })
	silent := must(net.Dial("tcp", address)) // it must hold up neither the others nor the end of Serve
	t.Cleanup(func() { silent.Close() })
	config := must(pki.AnonymousTLS(id.CA(), api.NameNode))
	config.NextProtos = []string{pki.HadoopALPN}
	for _, secure := range []bool{false, true} {
		client := must(net.Dial("tcp", address))
		if secure {
			client = tls.Client(client, config)
		}
		must(io.WriteString(client, "hrpc"))
		server, greeting := must(hadoop.Accept()), make([]byte, 4)
		must(io.ReadFull(server, greeting))
		if got, want := fmt.Sprintf("%T %s", server, greeting), fmt.Sprintf("%T hrpc", client); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		server.Close()
		client.Close()
	}
}

func TestServeWaitsForItsHandlers(t *testing.T) {
	id := newCluster(t)(pki.Peer{Role: api.Agent, Host: "h1"})
	p := must(Listen("127.0.0.1:0", id, slog.New(slog.DiscardHandler)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var finished bool
	p.Allow(api.Agent).Handle("/", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		cancel()
		_, err := p.protocols[http2ALPN].Accept() // fails once the port is closing
		finished = err != nil
	}))
	called := make(chan struct{})
	go func() {
		defer close(called)
		defer cancel()
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: id.ClientTLS(api.Agent), ForceAttemptHTTP2: true}}
		if resp, err := client.Get("https://" + p.listener.Addr().String()); err == nil {
			resp.Body.Close()
		}
	}()
	if err := p.Serve(ctx); err != nil || !finished {
		t.Errorf("Serve returned %v; its handler had finished: %v", err, finished)
	}
	<-called
}

func TestReservationsDiffer(t *testing.T) {
	seen := map[uint32]bool{}
	for range 100 { // enough for two random bases to meet
		base, reservation, err := Reserve()
		if err != nil {
			t.Fatal(err)
		}
		defer reservation.Close()
		if seen[base] || base+api.Ports > 32768 {
			t.Fatalf("base %d is taken or ephemeral", base)
		}
		seen[base] = true
	}
}
