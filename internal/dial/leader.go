package dial

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/pki"
)

// Leader calls whichever replica of a group leads it. It is safe for
// concurrent use.
type Leader[C any] struct {
	role      string
	endpoints []string
	clients   []C
	http      *http.Client
	current   atomic.Int32
}

// NewLeader takes a generated New…Client function as its last argument.
func NewLeader[C any](id *pki.Identity, role string, endpoints []string,
	newClient func(connect.HTTPClient, string, ...connect.ClientOption) C,
) *Leader[C] {
	l := &Leader[C]{role: role, endpoints: endpoints, http: Client(id, role)}
	for _, endpoint := range endpoints {
		l.clients = append(l.clients, newClient(l.http, URL(endpoint)))
	}
	return l
}

// Call runs call against one replica after another for as long as it fails
// with CodeUnavailable, so it must be safe to repeat. When the context ends
// first, the error is a *NoLeaderError.
func (l *Leader[C]) Call(ctx context.Context, call func(context.Context, C) error) error {
	failure := &NoLeaderError{Role: l.role, Endpoints: l.endpoints, Causes: make([]error, len(l.clients))}
	pause := 10 * time.Millisecond
	for {
		// A round asks each replica once, so a stale hint cannot hide the leader.
		asked := make([]bool, len(l.clients))
		for i := int(l.current.Load()); slices.Contains(asked, false); {
			err := call(ctx, l.clients[i])
			if err != nil && ctx.Err() != nil {
				return failure.ended(ctx)
			}
			if connect.CodeOf(err) != connect.CodeUnavailable {
				return err
			}
			failure.Causes[i], asked[i] = err, true
			next := slices.Index(l.endpoints, hint(err))
			if next < 0 || asked[next] {
				next = max(slices.Index(asked, false), 0)
			}
			l.current.CompareAndSwap(int32(i), int32(next))
			i = next
		}
		if !clock.Sleep(ctx, pause) {
			return failure.ended(ctx)
		}
		pause = min(pause*3/2, 250*time.Millisecond)
	}
}

// Close drops the connections that no call is using.
func (l *Leader[C]) Close() { l.http.CloseIdleConnections() }

// hint returns the leader that a follower named in its refusal.
func hint(err error) string {
	refusal, _ := errors.AsType[*connect.Error](err)
	for _, detail := range refusal.Details() {
		value, _ := detail.Value()
		if notLeader, ok := value.(*api.NotLeader); ok {
			return notLeader.Leader
		}
	}
	return ""
}

// NoLeaderError says why each replica could not serve a call. It wraps the
// error of the context.
type NoLeaderError struct {
	Role      string
	Endpoints []string
	Causes    []error // by endpoint; nil where no call came back
	context   error
}

func (e *NoLeaderError) ended(ctx context.Context) error {
	e.context = ctx.Err()
	return e
}

func (e *NoLeaderError) Unwrap() error { return e.context }

func (e *NoLeaderError) Error() string {
	causes := make([]string, len(e.Causes))
	for i, err := range e.Causes {
		cause := "no answer"
		if err != nil {
			cause = Message(err)
		}
		causes[i] = e.Endpoints[i] + ": " + cause
	}
	return fmt.Sprintf("no %s leads (%s)", e.Role, strings.Join(causes, "; "))
}

// Message returns an error's text without the URL and the code that Connect
// puts before it.
func Message(err error) string {
	text := err.Error()
	if request, ok := errors.AsType[*url.Error](err); ok {
		text = strings.Replace(text, request.Error(), request.Err.Error(), 1)
	}
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		text = strings.Replace(text, refusal.Error(), refusal.Message(), 1)
	}
	return text
}
