package consensus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Run takes part in the group until the context ends or the replica halts, and
// then closes it.
//
// For each term that this replica wins, lead is called once everything logged
// before has been applied. It sets up what a leader keeps in memory, calls serve
// to let AwaitLeader and Verify pass, and returns when its context ends. If it
// fails while the replica still leads, so does Run.
func (g *Group[R]) Run(ctx context.Context, lead func(ctx context.Context, term uint64, serve func()) error) (err error) {
	events := make(chan raft.Observation, 1)
	g.raft.RegisterObserver(raft.NewObserver(events, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			return true
		}
		return false
	}))
	if members := g.members(); len(members) == 1 && members[0].ID == raft.ServerID(g.id) {
		g.campaign()
	}

	var current *reign
	defer func() {
		if current != nil && err == nil {
			g.handOver()
		}
		shutdown := g.raft.Shutdown()
		g.standing.Set(standing{stopped: true})
		current.end()
		err = errors.Join(err, shutdown.Error(), g.closeFiles())
	}()
	for {
		term := g.leadingTerm()
		if current != nil && current.term != term {
			g.env.Log.Info("no longer leading", "term", current.term)
			g.setServing(current, false)
			current.end()
			current = nil
		}
		if current == nil && term != 0 {
			current = g.begin(ctx, term, lead)
		}
		// Raft tells nobody when a follower becomes a voter.
		recheck := time.Second
		if !g.publish() {
			recheck = 10 * time.Millisecond
		}
		select {
		case <-events:
		case <-time.After(recheck):
		case err := <-g.halted:
			return fmt.Errorf("the replica halted: %w", err)
		case <-ctx.Done():
			return nil
		}
	}
}

// leadingTerm returns the term in which this replica leads, or zero.
func (g *Group[R]) leadingTerm() uint64 {
	term := g.raft.CurrentTerm()
	if g.raft.State() != raft.Leader || g.raft.CurrentTerm() != term {
		return 0
	}
	return term
}

// reign is one term as the leader.
type reign struct {
	term    uint64
	over    bool // guarded by the lock of Group.standing
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

func (r *reign) end() {
	if r != nil {
		r.cancel()
		r.workers.Wait()
	}
}

func (g *Group[R]) begin(ctx context.Context, term uint64, lead func(context.Context, uint64, func()) error) *reign {
	ctx, cancel := context.WithCancel(ctx)
	r := &reign{term: term, cancel: cancel}
	r.workers.Go(func() { g.keepMembers(ctx) })
	r.workers.Go(func() {
		err := g.await(g.raft.Barrier(0))
		if err == nil && g.Format() == 0 {
			err = g.Finalize(ctx)
		}
		if err == nil {
			err = lead(ctx, term, func() {
				g.env.Log.Info("leading", "term", term)
				g.setServing(r, true)
				g.publish()
			})
		}
		if _, deposed := errors.AsType[*NotLeaderError](err); err != nil && !deposed && ctx.Err() == nil {
			g.halt(err)
		}
	})
	return r
}

// setServing opens or closes a reign to callers. Closing is final, in case
// lead calls serve late.
func (g *Group[R]) setServing(r *reign, open bool) {
	g.standing.Update(func(s standing) standing {
		r.over = r.over || !open || s.stopped
		if s.serving = 0; !r.over {
			s.serving = r.term
		}
		return s
	})
}

// publish brings the standing and the daemon's health up to date, and reports
// whether the replica is ready.
func (g *Group[R]) publish() (ready bool) {
	g.standing.Update(func(s standing) standing {
		address, leader := g.raft.LeaderWithID()
		if _, s.other = splitAddress(address); leader == raft.ServerID(g.id) {
			s.other = ""
		}
		waitingFor, unformed := "", ""
		switch {
		case g.raft.LastIndex() == 0:
			waitingFor, unformed = "its Raft group to take it in", g.id
		case s.serving == 0 && s.other == "":
			waitingFor = "a leader to be elected"
		case !g.isVoter():
			waitingFor = "its copy of the state to catch up"
		}
		g.env.Health.SetReplica(s.serving != 0, unformed)
		g.env.Health.WaitFor("consensus", waitingFor)
		ready = waitingFor == ""
		return s
	})
	return ready
}

// campaign starts an election now, which is safe for a group's only member.
// Raft offers no call for it, but looks at its timer when the time-out shrinks.
func (g *Group[R]) campaign() {
	config := g.raft.ReloadableConfig()
	longer := config
	longer.HeartbeatTimeout++
	longer.ElectionTimeout++
	if err := errors.Join(g.raft.ReloadConfig(longer), g.raft.ReloadConfig(config)); err != nil {
		g.env.Log.Warn("waiting for the election time-out", "error", err)
	}
}

// handOver spares the group an election time-out when its leader is stopped.
func (g *Group[R]) handOver() {
	if len(g.members()) > 1 {
		if err := g.raft.LeadershipTransfer().Error(); err != nil {
			g.env.Log.Info("stopping without a successor", "reason", err)
		}
	}
}
