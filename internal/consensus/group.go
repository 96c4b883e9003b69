package consensus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/metadb"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/latest"
)

// electionWait is how long a call is held while nobody leads. Clients that
// are turned away back off for longer than an election takes.
const electionWait = 3 * time.Second

// Group is one replica of a Raft group.
type Group[R any] struct {
	env       *daemon.Env
	id        string
	raft      *raft.Raft
	wal       *wal.WAL
	walMeta   metadb.BoltMetaDB
	snapshots snapshots
	store     *store[R]
	halted    chan error
	standing  latest.Value[standing]
	rounds    rounds
	witness   witness
}

// standing is what a replica knows of the leadership.
type standing struct {
	serving uint64 // the term in which this replica serves, or zero
	other   string // the endpoint of another replica that leads
	stopped bool
}

// NotLeaderError refuses a call that only the leader can serve. From Propose it
// may also mean that the command's fate is unknown.
type NotLeaderError struct {
	Leader string // its host:port, if known
}

func (e *NotLeaderError) Error() string {
	if e.Leader == "" {
		return "no leader is elected"
	}
	return "the leader is " + e.Leader
}

// ConnectError turns a NotLeaderError into the refusal that dial.Leader
// follows, and returns any other error as it is.
func ConnectError(err error) error {
	notLeader, ok := errors.AsType[*NotLeaderError](err)
	if !ok {
		return err
	}
	refusal := connect.NewError(connect.CodeUnavailable, notLeader)
	if detail, err := connect.NewErrorDetail(&api.NotLeader{Leader: notLeader.Leader}); err == nil {
		refusal.AddDetail(detail)
	}
	return refusal
}

// AwaitLeader returns nil if this replica serves as the leader, as far as it
// knows. During an election it waits for the result.
func (g *Group[R]) AwaitLeader(ctx context.Context) error {
	_, err := g.servingTerm(ctx)
	return err
}

func (g *Group[R]) servingTerm(ctx context.Context) (uint64, error) {
	settled := func(s standing) bool { return s.serving != 0 || s.other != "" || s.stopped }
	s := g.standing.Load()
	if !settled(s) {
		held, cancel := context.WithTimeout(ctx, electionWait)
		defer cancel()
		s, _ = g.standing.Await(held, settled)
	}
	if s.serving == 0 {
		return 0, &NotLeaderError{Leader: s.other}
	}
	return s.serving, nil
}

// Propose returns the command's result once a quorum has it on disk and this
// replica has applied it. It does not give up when the context ends: Raft
// settles every command within an election time-out.
func (g *Group[R]) Propose(ctx context.Context, command []byte) (R, error) {
	return g.propose(ctx, newEntry(entryCommand, g.Format(), command))
}

func (g *Group[R]) propose(ctx context.Context, entry []byte) (result R, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	future := g.raft.Apply(entry, 0)
	if err := g.await(future); err != nil {
		return result, err
	}
	o := future.Response().(*outcome[R])
	return o.result, o.err
}

// await waits for Raft's answer. Raft abandons the futures that are queued
// when it shuts down, so that has to end the wait too.
func (g *Group[R]) await(future raft.Future) error {
	answer := make(chan error, 1)
	go func() { answer <- future.Error() }()
	for {
		s, changed := g.standing.Get()
		if s.stopped {
			return &NotLeaderError{}
		}
		select {
		case <-changed:
		case err := <-answer:
			if err != nil {
				return fmt.Errorf("%w (%w)", &NotLeaderError{Leader: g.standing.Load().other}, err)
			}
			return nil
		}
	}
}

// Format returns the format that commands must be written in.
func (g *Group[R]) Format() uint32 { return g.store.format.Load() }

// Finalize moves the group to this binary's newest format. Older binaries
// cannot open its data afterwards. A new group does this by itself.
func (g *Group[R]) Finalize(ctx context.Context) error {
	_, err := g.propose(ctx, newEntry(entryFinalize, g.store.known, nil))
	return err
}

// View reads the local state, with Apply held off. It may be stale unless
// Verify came first.
func (g *Group[R]) View(read func(pebble.Reader) error) error { return g.store.view(read) }

// Scan reads a snapshot of the local state without holding Apply off.
func (g *Group[R]) Scan(read func(pebble.Reader) error) error { return g.store.scan(read) }

func (g *Group[R]) halt(err error) {
	select {
	case g.halted <- err:
	default:
	}
}

func (g *Group[R]) endpoints() []string { return g.env.Config.Masters(g.env.Config.Role) }
