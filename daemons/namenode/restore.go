package namenode

import (
	"context"
	"fmt"
	"time"

	"github.com/howdah-project/howdah/daemons/namenode/internal/blockmap"
	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/consensus"
	"github.com/howdah-project/howdah/internal/port"
)

func (s *softState) highest() (named blockmap.Highest) {
	s.with(func(time.Time) { named = s.blocks.Highest() })
	return named
}

// advance moves the counters ahead, in case the state is an old copy, and leads
// the DataNodes in the term that it is issued.
func (n *nameNode) advance(ctx context.Context, newPool bool) error {
	s := n.soft
	named := s.highest()
	op := &statepb.Advance{Block: named.Block, Stamp: named.Stamp, Term: named.Term, NewPool: newPool}
	result, err := n.propose(ctx, &statepb.Command{Op: &statepb.Command_Advance{Advance: op}})
	if err != nil {
		return fmt.Errorf("move the counters ahead: %w", err)
	}
	s.with(func(now time.Time) {
		s.term = result.Term
		s.blocks.Follow()
		s.blocks.Lead(s.term, now)
		for _, session := range s.sessions {
			s.order(session, new(storagepb.Command), nil)
		}
		s.announce()
	})
	return nil
}

// keepAhead advances again if a DataNode has named a number that is yet to be
// issued, as when a clock was set back.
func (n *nameNode) keepAhead(ctx context.Context) error {
	named, behind := n.soft.highest(), false
	if err := n.view(func(namespace.View) error {
		h := n.ns.Header()
		behind = named.Block > h.LastBlock || named.Stamp > h.LastStamp || named.Term > h.LastTerm
		return nil
	}); err != nil || !behind {
		return err
	}
	return n.advance(ctx, false)
}

// ReleaseUnknown implements storagepb.AdminServiceHandler.
func (n *nameNode) ReleaseUnknown(ctx context.Context, _ *storagepb.ReleaseUnknownRequest) (*storagepb.ReleaseUnknownResponse, error) {
	if err := port.RequireUser(ctx, n.env.Config.Admin); err != nil {
		return nil, err
	}
	err := n.group.AwaitLeader(ctx)
	if err == nil {
		_, err = n.propose(ctx, &statepb.Command{Op: &statepb.Command_ReleaseUnknown{ReleaseUnknown: new(statepb.ReleaseUnknown)}})
	}
	if err != nil {
		return nil, consensus.ConnectError(err)
	}
	n.env.Log.Warn("the admin has released the unknown replicas")
	return new(storagepb.ReleaseUnknownResponse), nil
}
