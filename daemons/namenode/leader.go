package namenode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/consensus"
)

const (
	// retryWindow is the least time for which the retry cache keeps a call.
	retryWindow = 10 * time.Minute
	// reapStep is how many records one Reap frees: a few milliseconds' work.
	reapStep = 1024
)

func deposed(err error) bool {
	_, ok := errors.AsType[*consensus.NotLeaderError](err)
	return ok
}

// lead does the leader's work for one term.
func (n *nameNode) lead(ctx context.Context, _ uint64, serve func()) error {
	pool := "BP-" + rand.Text()
	if n.keys.Load() == nil {
		op := &statepb.Command_Format{Format: &statepb.Format{BlockPool: pool}}
		if _, err := n.propose(ctx, &statepb.Command{Actor: n.actor(n.env.Config.Admin), Op: op}); err != nil {
			return fmt.Errorf("make the namespace: %w", err)
		}
	}
	if err := n.rotateKeys(ctx); err != nil {
		return err
	}
	if err := n.advance(ctx, n.keys.Load().pool == pool); err != nil {
		return err
	}
	s := n.soft
	s.with(func(now time.Time) { s.leases.RenewAll(now) })
	defer s.with(func(time.Time) {
		s.term = 0
		s.blocks.Follow()
		s.wake()
	})
	serve()

	duties, ctx := errgroup.WithContext(ctx)
	duties.Go(func() error { return n.keepHouse(ctx) })
	duties.Go(func() error { return n.reapGarbage(ctx) })
	duties.Go(func() error { return n.recoverFiles(ctx) })
	return duties.Wait()
}

// keepHouse logs what follows from the passing of time, and the roster.
func (n *nameNode) keepHouse(ctx context.Context) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	n.newcomers.raise()
	for expired := time.Now(); n.newcomers.await(ctx, ticker.C); {
		if err := n.keepAhead(ctx); err != nil {
			return err
		}
		var records []*statepb.DataNode
		n.soft.with(func(time.Time) { records = n.soft.blocks.Unlogged() })
		for _, record := range records {
			if _, err := n.propose(ctx, &statepb.Command{Op: &statepb.Command_SetDataNode{SetDataNode: record}}); err != nil {
				return fmt.Errorf("log the DataNode on %s: %w", record.Host, err)
			}
		}
		if err := n.rotateKeys(ctx); err != nil {
			return err
		}
		if time.Since(expired) >= retryWindow {
			if _, err := n.propose(ctx, &statepb.Command{Op: &statepb.Command_Expire{Expire: new(statepb.Expire)}}); err != nil {
				return fmt.Errorf("expire the retry cache: %w", err)
			}
			expired = time.Now()
		}
	}
	return nil
}

// reapGarbage frees deleted subtrees in small commands, between those of clients.
func (n *nameNode) reapGarbage(ctx context.Context) error {
	for n.garbage.raise(); n.garbage.await(ctx, nil); {
		result, err := n.propose(ctx, &statepb.Command{Op: &statepb.Command_Reap{Reap: &statepb.Reap{Records: reapStep}}})
		if err != nil {
			return fmt.Errorf("free deleted files: %w", err)
		}
		if !result.Done {
			n.garbage.raise()
		}
	}
	return nil
}
