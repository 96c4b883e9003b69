package consensus

import (
	"context"
	"io"
	"sync"

	"github.com/hashicorp/raft"
)

// Verify returns nil if this replica led at some moment after the call began,
// which makes a View that follows linearizable.
func (g *Group[R]) Verify(ctx context.Context) error {
	term, err := g.servingTerm(ctx)
	if err != nil {
		return err
	}
	r := g.rounds.join(g.verifyRound)
	select {
	case <-r.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	// In a later term the barrier may not have been passed yet.
	if r.err != nil || g.raft.CurrentTerm() != term {
		return &NotLeaderError{}
	}
	return nil
}

// verifyRound does not take VerifyLeader's word, which also counts non-voters,
// and answers to calls that were sent before it: a leader that was frozen finds
// those in its sockets when it wakes. It only has it send heartbeats and wait.
func (g *Group[R]) verifyRound() error {
	for round := g.witness.begin(); ; {
		if err := g.await(g.raft.VerifyLeader()); err != nil {
			return err
		}
		if g.witness.quorum(round, raft.ServerID(g.id), g.members()) {
			return nil
		}
	}
}

// A witness records which followers have accepted this replica as their leader, and when.
type witness struct {
	mu    sync.Mutex
	round uint64
	// accepted has, for each follower, the latest round in which a call that it accepted was sent.
	accepted map[raft.ServerID]uint64
}

func (w *witness) begin() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.round++
	return w.round
}

func (w *witness) current() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.round
}

func (w *witness) record(follower raft.ServerID, round uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.accepted == nil {
		w.accepted = map[raft.ServerID]uint64{}
	}
	w.accepted[follower] = max(w.accepted[follower], round)
}

// quorum reports whether most voters have accepted a call that was sent after the round began.
func (w *witness) quorum(round uint64, self raft.ServerID, members []raft.Server) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	voters, votes := 0, 0
	for _, m := range members {
		if m.Suffrage != raft.Voter {
			continue
		}
		if voters++; m.ID == self || w.accepted[m.ID] >= round {
			votes++
		}
	}
	return votes > voters/2
}

// transport is all that Raft looks for in one.
type transport interface {
	raft.Transport
	raft.WithPreVote
	io.Closer
}

// witnessed is a transport that tells a witness of the answers that it carries.
type witnessed struct {
	transport
	witness *witness
}

func (t witnessed) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	round := t.witness.current()
	err := t.transport.AppendEntries(id, to, req, resp)
	if err == nil && resp.Success {
		t.witness.record(id, round)
	}
	return err
}

// rounds shares VerifyLeader calls between readers. A reader never joins the
// round in flight, which began before its read did, but the one after.
type rounds struct {
	mu      sync.Mutex
	next    *round
	running bool
}

type round struct {
	done chan struct{}
	err  error
}

func (rs *rounds) join(verify func() error) *round {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.next == nil {
		rs.next = &round{done: make(chan struct{})}
	}
	if !rs.running {
		rs.running = true
		go rs.run(verify)
	}
	return rs.next
}

func (rs *rounds) run(verify func() error) {
	for {
		rs.mu.Lock()
		current := rs.next
		rs.next, rs.running = nil, current != nil
		rs.mu.Unlock()
		if current == nil {
			return
		}
		current.err = verify()
		close(current.done)
	}
}
