package transfer

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
)

const (
	// keepIdle is shorter than the time for which a DataNode keeps a connection.
	keepIdle = 20 * time.Second
	// maxIdle limits the idle connections to one DataNode.
	maxIdle = 64
	// dialTimeout is shorter than any time-out of the node before this one in a pipeline.
	dialTimeout = 10 * time.Second
)

// A Dialer opens connections to DataNodes, and keeps idle ones for a while.
// The zero value makes plain connections.
type Dialer struct {
	// TLS, if set, is spoken beneath the protocol. It must ask for pki.HadoopALPN.
	TLS *tls.Config
	// Key, if set, returns the key for Hadoop's own encryption, or nil for none.
	// It is asked for a fresh one if a DataNode does not know the last.
	Key func(ctx context.Context, fresh bool) (*hdfspb.DataEncryptionKeyProto, error)

	mu     sync.Mutex
	idle   map[string][]*Conn
	closed bool
}

// Request sends a request, and returns the connection with the successful
// answer. A DataNode's refusal is a [*Refusal]. The connection lasts no longer
// than ctx, and must be closed or given to [Dialer.Release].
func (d *Dialer) Request(ctx context.Context, address string, timeout time.Duration, op Op, m proto.Message) (*Conn, *hdfspb.BlockOpResponseProto, error) {
	c := d.takeIdle(address)
	for {
		reused := c != nil
		if !reused {
			var err error
			if c, err = d.dial(ctx, address, timeout, false); err != nil {
				return nil, nil, err
			}
		}
		c.Timeout, c.silence = timeout, 0
		c.bind(ctx)
		response, err := c.request(op, m)
		if err == nil && response.GetStatus() == hdfspb.Status_SUCCESS {
			return c, response, nil
		}
		c.Close()
		if err == nil {
			return nil, nil, &Refusal{response.GetStatus(), response.GetMessage(), response.GetFirstBadLink()}
		}
		if !reused || isTimeout(err) {
			return nil, nil, err
		}
		c = nil // The DataNode had let the idle connection go.
	}
}

func (c *Conn) bind(ctx context.Context) {
	c.unbind = context.AfterFunc(ctx, func() { abort(c.raw) })
}

func (d *Dialer) dial(ctx context.Context, address string, timeout time.Duration, freshKey bool) (*Conn, error) {
	var key *hdfspb.DataEncryptionKeyProto
	if d.Key != nil {
		var err error
		if key, err = d.Key(ctx, freshKey); err != nil {
			return nil, err
		}
	}
	raw, err := rpc.Dial(ctx, address, d.TLS, min(timeout, dialTimeout))
	if err != nil {
		return nil, err
	}
	c := NewConn(raw, nil, timeout)
	c.address = address
	if key == nil {
		return c, nil
	}
	c.bind(ctx)
	defer c.unbind()
	if err := c.offerEncryption(key); err != nil {
		c.Close()
		if errors.Is(err, errStaleKey) && !freshKey {
			return d.dial(ctx, address, timeout, true)
		}
		return nil, err
	}
	return c, nil
}

func (d *Dialer) takeIdle(address string) *Conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	idle := d.idle[address]
	if len(idle) == 0 {
		return nil
	}
	c := idle[len(idle)-1]
	d.idle[address] = slices.Delete(idle, len(idle)-1, len(idle))
	c.expiry.Stop()
	return c
}

// Release keeps a connection, whose operation has ended well, for the next.
func (d *Dialer) Release(c *Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !c.unbind() || d.closed || len(d.idle[c.address]) >= maxIdle {
		c.Close()
		return
	}
	if d.idle == nil {
		d.idle = map[string][]*Conn{}
	}
	d.idle[c.address] = append(d.idle[c.address], c)
	if c.expiry == nil {
		c.expiry = time.AfterFunc(keepIdle, func() { d.expire(c) })
	} else {
		c.expiry.Reset(keepIdle)
	}
}

func (d *Dialer) expire(c *Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.Index(d.idle[c.address], c); i >= 0 {
		d.idle[c.address] = slices.Delete(d.idle[c.address], i, i+1)
		c.Close()
	}
}

// Close ends the idle connections, and keeps none from now on.
func (d *Dialer) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, idle := range d.idle {
		for _, c := range idle {
			c.expiry.Stop()
			c.Close()
		}
	}
	d.idle, d.closed = nil, true
}
