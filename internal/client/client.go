// Package client is the operator's side of the manager's API. The CLI and the
// console both go through it, so they cannot disagree.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/home"
)

// Patience is how long a call looks for a leader. It outlasts an election, and
// the wait for a frozen leader's connection to be given up.
const Patience = 8 * time.Second

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	Cluster  *home.Cluster
	managers *dial.Leader[api.ManagerServiceClient]
}

// New connects on first use. It refuses a cluster that is known to be stopped.
func New(cluster *home.Cluster) (*Client, error) {
	if cluster.Stopped && cluster.Dev {
		return nil, errors.New("the dev cluster is stopped: `howdah dev` starts it")
	} else if cluster.Stopped {
		return nil, fmt.Errorf("cluster %s was destroyed: `howdah apply` installs it again, on its data", cluster.Name)
	}
	endpoints := cluster.Deployment.Spec.Endpoints(api.Manager)
	return &Client{cluster, dial.NewLeader(cluster.Identity, api.Manager, endpoints, api.NewManagerServiceClient)}, nil
}

// Close drops the connections.
func (c *Client) Close() { c.managers.Close() }

// Call makes one call to the leading manager. Method is a method expression of
// api.ManagerServiceClient.
func Call[Req, Resp any](ctx context.Context, c *Client, patience time.Duration,
	method func(api.ManagerServiceClient, context.Context, Req) (Resp, error), req Req,
) (Resp, error) {
	return callLeader(ctx, c, c.managers, patience, method, req)
}

func callLeader[C, Req, Resp any](ctx context.Context, c *Client, group *dial.Leader[C], patience time.Duration,
	method func(C, context.Context, Req) (Resp, error), req Req,
) (resp Resp, err error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = group.Call(limited, func(ctx context.Context, leader C) (err error) {
		resp, err = method(leader, ctx, req)
		return err
	})
	return resp, cmp.Or(ctx.Err(), c.explain(err))
}

// Status returns the cluster's status as it is now.
func (c *Client) Status(ctx context.Context) (*api.Status, error) {
	return Call(ctx, c, Patience, api.ManagerServiceClient.GetStatus, &api.GetStatusRequest{})
}

// Watch calls more with every status until it returns false. It follows the
// leader, and fails when none has been heard from for the length of Patience.
func (c *Client) Watch(ctx context.Context, more func(*api.Status) bool) error {
	parent := ctx
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(Patience, cancel)
	defer silence.Stop()
	err := c.managers.Call(ctx, func(ctx context.Context, m api.ManagerServiceClient) error {
		ctx, hangUp := context.WithCancel(ctx)
		stream, err := m.WatchStatus(ctx, &api.GetStatusRequest{})
		if err != nil {
			hangUp()
			return err
		}
		defer stream.Close()
		defer hangUp() // first, or Close would wait for the stream to end
		for stream.Receive() {
			if silence.Reset(Patience); !more(stream.Msg()) {
				return nil
			}
		}
		if stream.Err() == nil {
			return connect.NewError(connect.CodeUnavailable, errors.New("the manager hung up"))
		}
		return stream.Err()
	})
	return cmp.Or(parent.Err(), c.explain(err))
}

// NewOperationID returns an id for an OperateRequest or an ApplySpecRequest.
func NewOperationID() uint64 { return rand.Uint64()>>11 + 1 }

// Operate begins a start, stop or restart, or with dryRun only plans it.
func (c *Client) Operate(ctx context.Context, action api.Action, target, host string, dryRun bool) (*api.Operation, error) {
	req := &api.OperateRequest{Id: NewOperationID(), Action: action, Target: target, Host: host, DryRun: dryRun}
	return Call(ctx, c, Patience, api.ManagerServiceClient.Operate, req)
}

// Await waits for an operation to end, and calls began once for each step.
func (c *Client) Await(ctx context.Context, op *api.Operation, began func(*api.Step)) error {
	told := 0
	err := c.Watch(ctx, func(status *api.Status) bool {
		for _, now := range status.Operations {
			if now.Id != op.Id {
				continue
			}
			for op = now; told <= int(op.Done) && told < len(op.Steps); told++ {
				began(op.Steps[told])
			}
			return op.State == api.OperationState_OPERATION_STATE_RUNNING
		}
		return false
	})
	switch {
	case err != nil:
		return err
	case op.State == api.OperationState_OPERATION_STATE_FAILED:
		return errors.New(op.Detail)
	case op.State == api.OperationState_OPERATION_STATE_RUNNING:
		return fmt.Errorf("the manager no longer remembers how %q ended", op.Title())
	}
	return nil
}

// AwaitHealthy waits for a healthy cluster, or says what is wrong with it.
func (c *Client) AwaitHealthy(ctx context.Context, limit time.Duration) error {
	deadline := time.Now().Add(limit)
	var last *api.Status
	err := c.Watch(ctx, func(status *api.Status) bool {
		last = status
		return !status.Healthy && time.Now().Before(deadline)
	})
	if err != nil || last.Healthy {
		return err
	}
	problems := []error{fmt.Errorf("cluster %s runs, but is not healthy after %s", c.Cluster.Name, limit)}
	for _, alert := range last.Alerts {
		problems = append(problems, fmt.Errorf("%s: %s", alert.Message, alert.Remedy))
	}
	return errors.Join(problems...)
}
