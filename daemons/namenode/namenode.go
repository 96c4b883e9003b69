package namenode

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/consensus"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/pki"
)

const (
	// format is the newest format of package statepb.
	format = 1
	// patience is how long a call is held. Clients are set to time out after 15 s.
	patience = 10 * time.Second
)

type nameNode struct {
	*machine
	env   *daemon.Env
	group *consensus.Group[namespace.Outcome]
}

// Run runs a NameNode until the context ends.
func Run(ctx context.Context, env *daemon.Env) error {
	m, err := newMachine(env)
	if err != nil {
		return err
	}
	group, err := consensus.Open(env, format, m)
	if err != nil {
		return err
	}
	n := &nameNode{m, env, group}
	env.Port.Allow(api.DataNode).Handle(n.dataNodeService())
	env.Port.Allow(pki.User, api.ResourceManager).Handle(api.NewTokenServiceHandler(n))
	env.Port.Allow(pki.User, api.Manager).Handle(api.NewStorageReportServiceHandler(n))
	env.Port.Allow(pki.User).Handle(storagepb.NewAdminServiceHandler(n))

	// The port outlives the group, which hands its leadership over through it.
	portCtx, closePort := context.WithCancel(context.WithoutCancel(ctx))
	defer closePort()
	listener := env.Port.Hadoop() // before the port is served
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error {
		defer closePort()
		return group.Run(ctx, n.lead)
	})
	parts.Go(func() error { return env.Serve(portCtx) })
	parts.Go(func() error { return n.clientServer().Serve(ctx, listener) })
	parts.Go(func() error { return n.loadBlocks(ctx) })
	parts.Go(func() error {
		n.soft.tend(ctx)
		return nil
	})
	return parts.Wait()
}

// actor returns a user's rights. Each user is in one group, of the same name.
func (n *nameNode) actor(user string) *statepb.Actor {
	return &statepb.Actor{User: user, Groups: []string{user}, Superuser: user == n.env.Config.Admin}
}

func (n *nameNode) caller(ctx context.Context) *statepb.Actor { return n.actor(rpc.CallerOf(ctx).User) }

// propose logs a command and returns its result or its refusal.
func (n *nameNode) propose(ctx context.Context, cmd *statepb.Command) (*statepb.Result, error) {
	cmd.Time = time.Now().UnixMilli()
	entry, err := proto.Marshal(cmd)
	if err != nil {
		return nil, fmt.Errorf("encode a command: %w", err)
	}
	outcome, err := n.group.Propose(ctx, entry)
	if err != nil {
		return nil, err
	}
	if outcome.Refusal != nil {
		return nil, outcome.Refusal
	}
	return outcome.Result, nil
}

// write proposes a client's command, which must be safe to repeat.
func (n *nameNode) write(ctx context.Context, cmd *statepb.Command) (*statepb.Result, error) {
	cmd.Actor = n.caller(ctx)
	if err := namespace.Check(cmd); err != nil {
		return nil, err
	}
	if err := n.group.AwaitLeader(ctx); err != nil {
		return nil, err
	}
	return n.propose(ctx, cmd)
}

// writeOnce is write for a command that a repeat of the call must not run again.
func (n *nameNode) writeOnce(ctx context.Context, cmd *statepb.Command) (*statepb.Result, error) {
	c := rpc.CallerOf(ctx)
	cmd.Call = append(binary.BigEndian.AppendUint32(c.ClientID[:], uint32(c.CallID)), c.User...)
	return n.write(ctx, cmd)
}

// view shows the local state, which may be stale, to a short read.
func (n *nameNode) view(read func(namespace.View) error) error {
	return n.group.View(func(store pebble.Reader) error { return read(n.ns.View(store)) })
}

// scan is view for a long read, which holds up no writer.
func (n *nameNode) scan(read func(namespace.View) error) error {
	return n.group.Scan(func(snapshot pebble.Reader) error { return read(namespace.Uncached(snapshot)) })
}

// read is a linearizable view.
func (n *nameNode) read(ctx context.Context, read func(namespace.View) error) error {
	if err := n.group.Verify(ctx); err != nil {
		return err
	}
	return n.view(read)
}

// hope is for a read that may be stale if it succeeds. Only a refusal pays for
// being linearizable.
func (n *nameNode) hope(ctx context.Context, read func(namespace.View) error) error {
	if n.view(read) == nil {
		return nil
	}
	return n.read(ctx, read)
}

// peek is hope on the leader, for a read that prepares a command.
func (n *nameNode) peek(ctx context.Context, read func(namespace.View) error) error {
	if err := n.group.AwaitLeader(ctx); err != nil {
		return err
	}
	return n.hope(ctx, read)
}
