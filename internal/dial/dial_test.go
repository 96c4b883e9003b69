package dial

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/pki"
)

func issuer(t *testing.T) func(role string) *pki.Identity {
	authority, err := pki.NewAuthority("c1")
	if err != nil {
		t.Fatal(err)
	}
	return func(role string) *pki.Identity {
		id, err := authority.Issue(t.TempDir(), pki.Peer{Role: role, Host: "h"}, "")
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
}

func TestLeaderIsFollowed(t *testing.T) {
	id := issuer(t)(api.Agent)
	name := func(_ connect.HTTPClient, url string, _ ...connect.ClientOption) string { return url[len(url)-1:] }
	for _, c := range []struct {
		name string
		// hints are the followers' answers. A replica without one leads.
		hints map[string]string
		asked string // over two calls
		err   string
	}{
		{"a hint", map[string]string{"a": "c", "b": "c"}, "acc", "<nil>"},
		{"no hint", map[string]string{"a": "", "b": "elsewhere"}, "abcc", "<nil>"},
		{"a stale hint", map[string]string{"a": "", "b": "a"}, "abcc", "<nil>"},
		{"no leader", map[string]string{"a": "b", "b": "a", "c": "c"}, "abcabca", "no manager leads (a: follower; b: follower; c: follower)"},
	} {
		leader := NewLeader(id, api.Manager, []string{"a", "b", "c"}, name)
		ctx, cancel := context.WithCancel(t.Context())
		var asked string
		call := func(_ context.Context, replica string) error {
			if asked += replica; len(asked) == 7 {
				cancel()
			}
			hint, follows := c.hints[replica]
			if !follows {
				return nil
			}
			refusal := connect.NewError(connect.CodeUnavailable, errors.New("follower"))
			detail, _ := connect.NewErrorDetail(&api.NotLeader{Leader: hint})
			refusal.AddDetail(detail)
			return refusal
		}
		err := leader.Call(ctx, call)
		if err == nil {
			err = leader.Call(ctx, call)
		}
		if cancel(); asked != c.asked || fmt.Sprint(err) != c.err || err != nil && !errors.Is(err, context.Canceled) {
			t.Errorf("%s: asked %s and got %v; want %s and %s", c.name, asked, err, c.asked, c.err)
		}
	}
}

func TestOnlyConnectionFailuresAreRetried(t *testing.T) {
	issue := issuer(t)
	serve := func(role string, watch func(*connect.ServerStream[api.DaemonHealth]) error) string {
		server := httptest.NewUnstartedServer(connect.NewServerStreamHandlerSimple(api.DaemonServiceWatchHealthProcedure,
			func(_ context.Context, _ *api.WatchHealthRequest, s *connect.ServerStream[api.DaemonHealth]) error {
				return watch(s)
			}))
		server.TLS, server.EnableHTTP2 = issue(role).ServerTLS(), true
		server.StartTLS()
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	refuse := func(*connect.ServerStream[api.DaemonHealth]) error {
		return connect.NewError(connect.CodeInvalidArgument, errors.New("bad request"))
	}
	leader := NewLeader(issue(api.Agent), api.Manager, []string{
		serve(api.DataNode, refuse),
		serve(api.Manager, func(s *connect.ServerStream[api.DaemonHealth]) error {
			_ = s.Send(&api.DaemonHealth{})
			panic(http.ErrAbortHandler)
		}),
		serve(api.Manager, refuse),
	}, api.NewDaemonServiceClient)
	defer leader.Close()
	var errs []error
	var codes []connect.Code
	err := leader.Call(t.Context(), func(ctx context.Context, c api.DaemonServiceClient) error {
		stream, err := c.WatchHealth(ctx, &api.WatchHealthRequest{})
		if err == nil {
			for stream.Receive() {
			}
			err = stream.Err()
			stream.Close()
		}
		errs, codes = append(errs, err), append(codes, connect.CodeOf(err))
		return err
	})
	if !slices.Equal(codes, []connect.Code{connect.CodeUnavailable, connect.CodeUnavailable, connect.CodeInvalidArgument}) ||
		!strings.Contains(errs[0].Error(), "not manager.howdah") || Message(fmt.Errorf("watch: %w", err)) != "watch: bad request" {
		t.Errorf("got %v", errs)
	}
}
