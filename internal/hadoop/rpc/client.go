package rpc

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

// ErrClosed is returned by the calls of a closed [Client].
var ErrClosed = errors.New("the client is closed")

// NoRetry is the [ClientConfig.RetryFor] that tries each server once.
const NoRetry = time.Nanosecond

const (
	defaultRetryFor = 75 * time.Second
	// firstContact cuts retries short if no server has ever answered: the
	// cluster is then more likely stopped, or elsewhere, than failing over.
	firstContact = 10 * time.Second

	// A server is left when it has not answered even a probe for this long.
	// Each time a connection ends so without one success, the client grows twice
	// as patient, so that a server which is merely slow is not left for ever.
	minPatience = 1500 * time.Millisecond
	maxPatience = 24 * time.Second
)

// ClientConfig says where and as whom a client calls.
type ClientConfig struct {
	// Addresses are the host:port of each replica of one service.
	Addresses []string
	Protocol  string
	// Token proves who the caller is. Without one, the caller claims to be User.
	Token *token.Token
	User  string
	// TLS, if set, is spoken beneath RPC. It must ask for pki.HadoopALPN.
	TLS *tls.Config
	// RequirePrivacy insists on SASL privacy where there is no TLS.
	RequirePrivacy bool
	// RetryFor is how long a call goes on looking for a server that will answer
	// it. Zero means 75 s, or 10 s until some server has answered.
	RetryFor time.Duration
}

// A Client makes concurrent calls over one connection to the active server.
type Client struct {
	config ClientConfig
	id     [16]byte
	calls  atomic.Uint32
	// slots keeps the calls in flight under the server's limit, so that the
	// server goes on reading, and answers probes.
	slots     chan struct{}
	contacted atomic.Bool

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup // the connections

	mu       sync.Mutex
	conn     *clientConn // to Addresses[current], or nil
	current  int
	patience time.Duration
}

// NewClient returns a client, which connects when it is first used.
func NewClient(config ClientConfig) *Client {
	c := &Client{config: config, slots: make(chan struct{}, maxCalls-16), patience: minPatience}
	rand.Read(c.id[:])
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close fails the calls in flight and ends the connection.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
}

// Call sends the request and decodes the answer into response. The server's
// refusal is an [*Error]. After any other error the call may have taken effect.
func (c *Client) Call(ctx context.Context, method string, request, response proto.Message) error {
	if len(c.config.Addresses) == 0 {
		return errors.New("no server address is configured")
	}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	call := clientCall{id: c.nextCallID(), method: method, request: request, response: response}
	var failures failures
	for start := time.Now(); ; call.retry++ {
		if err := ctx.Err(); err != nil {
			return failures.explain(err)
		}
		conn, err := c.connection()
		if err != nil {
			return err
		}
		err = conn.call(ctx, &call)
		class := ClassOf(err)
		if (err == nil || class != "") && !c.contacted.Load() {
			c.contacted.Store(true)
		}
		_, broken := errors.AsType[brokenError](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return failures.explain(ctx.Err())
		case broken || class == Standby:
			conn.fail(err)
		case class != Retriable:
			return err
		}

		failures.note(conn.address, err)
		attempts, servers := int(call.retry)+1, len(c.config.Addresses)
		if class != Retriable && attempts%servers != 0 {
			continue
		}
		if time.Since(start) >= c.retryFor() {
			return failures.giveUp()
		}
		// A single server gets its second attempt at once: it may only have
		// closed an idle connection.
		clock.Sleep(ctx, min(time.Duration(attempts-1)*5*time.Millisecond, 250*time.Millisecond)) // The loop checks ctx.
	}
}

func (c *Client) nextCallID() int32 { return int32(c.calls.Add(1) & math.MaxInt32) }

func (c *Client) retryFor() time.Duration {
	if c.contacted.Load() {
		return cmp.Or(c.config.RetryFor, defaultRetryFor)
	}
	return cmp.Or(c.config.RetryFor, firstContact)
}

// connection returns the connection to the current server, which may still be
// opening. The first call to find it failed moves on to the next server.
func (c *Client) connection() (*clientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if c.conn != nil {
		reason := context.Cause(c.conn.ctx)
		switch {
		case reason == nil:
			return c.conn, nil
		case c.conn.answered.Load():
			c.patience = minPatience
		case errors.Is(reason, os.ErrDeadlineExceeded) || errors.Is(reason, context.DeadlineExceeded):
			c.patience = min(2*c.patience, maxPatience)
		}
		if ClassOf(reason) != Retriable {
			c.current = (c.current + 1) % len(c.config.Addresses)
		}
	}
	patience := c.patience
	if len(c.config.Addresses) == 1 {
		patience = maxPatience // There is nowhere else to go.
	}
	c.conn = newClientConn(c, c.config.Addresses[c.current], patience)
	c.running.Go(c.conn.run)
	return c.conn, nil
}

// failures holds the latest error from each server that a call has tried.
type failures []failure

type failure struct {
	address string
	err     error
}

func (fs *failures) note(address string, err error) {
	for i := range *fs {
		if (*fs)[i].address == address {
			(*fs)[i].err = err
			return
		}
	}
	*fs = append(*fs, failure{address, err})
}

func (fs failures) String() string {
	var parts []string
	for _, f := range fs {
		parts = append(parts, fmt.Sprintf("%s: %v", f.address, f.err))
	}
	return strings.Join(parts, "; ")
}

func (fs failures) explain(err error) error {
	if len(fs) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s)", err, fs)
}

func (fs failures) giveUp() error {
	for _, f := range fs {
		if ClassOf(f.err) == Retriable {
			return f.err
		}
	}
	return fmt.Errorf("no server took the call (%s)", fs)
}
