package port

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/pki"
)

// Routes registers Connect services for callers of certain roles.
type Routes struct {
	mux   *http.ServeMux
	roles []string
}

// Allow names the roles that may call the services given to Handle.
func (p *Port) Allow(roles ...string) Routes { return Routes{p.mux, roles} }

// Handle takes what a generated New…Handler function returns.
func (r Routes) Handle(path string, service http.Handler) {
	r.mux.HandleFunc(path, func(w http.ResponseWriter, req *http.Request) {
		caller := pki.PeerOf(req.TLS)
		if !slices.Contains(r.roles, caller.Role) {
			refusal := connect.NewError(connect.CodePermissionDenied, fmt.Errorf("%s may not call %s", caller, req.URL.Path))
			_ = connect.NewErrorWriter().Write(w, req, refusal) // the caller has gone
			return
		}
		// A gzip writer costs a megabyte, and the messages are small.
		req.Header.Del("Accept-Encoding")
		req.Header.Del("Connect-Accept-Encoding")
		service.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), callerKey{}, caller)))
	})
}

type callerKey struct{}

// Caller returns who made the call that a handler is serving.
func Caller(ctx context.Context) pki.Peer {
	caller, _ := ctx.Value(callerKey{}).(pki.Peer)
	return caller
}

// RequireUser refuses every caller but one user.
func RequireUser(ctx context.Context, name string) error {
	if caller := Caller(ctx); caller.Role != pki.User || caller.User != name {
		return connect.NewError(connect.CodePermissionDenied, fmt.Errorf("only %s may do this, not %s", name, caller))
	}
	return nil
}

// inFlight lets Serve wait for its handlers, which http.Server.Close does not.
type inFlight struct{ running sync.RWMutex }

func (f *inFlight) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !f.running.TryRLock() {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
			return
		}
		defer f.running.RUnlock()
		next.ServeHTTP(w, req)
	})
}

// drain waits for the running handlers and refuses later ones.
func (f *inFlight) drain() { f.running.Lock() }
