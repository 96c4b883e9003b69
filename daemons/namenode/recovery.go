package namenode

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/daemons/namenode/internal/blockmap"
	"github.com/howdah-project/howdah/daemons/namenode/internal/lease"
	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
)

const (
	// maxRecoveries is how many files are recovered at once.
	maxRecoveries = 32
	// answerWithin is how long a DataNode that is up may take over a step.
	answerWithin = time.Minute
	// maxRecoveryPause is the longest pause between two attempts on a file.
	maxRecoveryPause = time.Minute
)

// An attempt is the state of one file's recovery. softState.mu guards it.
type attempt struct {
	running bool
	pause   time.Duration
	next    time.Time
}

// recoverFiles closes the files whose leases have been taken over or have run out.
func (n *nameNode) recoverFiles(ctx context.Context) error {
	var workers errgroup.Group
	workers.SetLimit(maxRecoveries)
	s, attempts := n.soft, map[uint64]*attempt{}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for n.orphans.await(ctx, ticker.C) {
		s.with(func(now time.Time) {
			maps.DeleteFunc(attempts, func(file uint64, a *attempt) bool {
				_, open := s.leases.Holder(file)
				return !open && !a.running
			})
			for _, file := range s.leases.Due(now) {
				if attempts[file] == nil {
					attempts[file] = new(attempt)
				}
				if a := attempts[file]; !a.running && !now.Before(a.next) {
					holder, _ := s.leases.Holder(file)
					a.running = workers.TryGo(func() error {
						n.attempt(ctx, a, file, holder)
						return nil
					})
				}
			}
		})
	}
	return workers.Wait()
}

func (n *nameNode) attempt(ctx context.Context, a *attempt, file uint64, holder string) {
	err := n.recoverFile(ctx, file, holder)
	if err != nil && ctx.Err() == nil {
		n.env.Log.Warn("cannot recover a file yet", "inode", file, "error", err)
	}
	n.soft.with(func(now time.Time) {
		if a.running = false; err == nil {
			*a = attempt{}
			return
		}
		a.pause = min(2*a.pause+tick, maxRecoveryPause)
		a.next = now.Add(a.pause)
	})
	n.orphans.raise()
}

func (n *nameNode) beginRecovery(ctx context.Context, file uint64, holder string) (*statepb.Result, error) {
	return n.propose(ctx, &statepb.Command{Op: &statepb.Command_BeginRecovery{BeginRecovery: &statepb.BeginRecovery{File: file, Holder: holder}}})
}

// recoverFile freezes the last block's replicas, seals them at one length under
// a new stamp, and closes the file. An attempt that stops halfway does no harm:
// the next one has a higher stamp, and finds the replicas that this one sealed.
func (n *nameNode) recoverFile(ctx context.Context, file uint64, holder string) error {
	begun, err := n.beginRecovery(ctx, file, holder)
	if err != nil || begun.Done {
		return err
	}
	b, s := begun.Block, n.soft
	var nodes []*blockmap.Node
	s.await(ctx, time.Now().Add(patience), func(now time.Time) bool {
		nodes = s.blocks.Holders(b)
		return s.loadFrom == 0 && !s.blocks.Warming(now)
	})
	// A DataNode of the pipeline that is not in the roster counts as silent.
	frozen := make([]*storagepb.FrozenReplica, max(len(nodes), len(b.Pipeline)))
	for i, r := range s.ask(ctx, nodes, func() *storagepb.Command {
		return &storagepb.Command{Action: &storagepb.Command_Freeze{Freeze: &storagepb.Freeze{Block: b.Id, RecoveryStamp: b.RecoveryStamp}}}
	}) {
		if r.Error == "" {
			frozen[i] = r.Frozen
		}
	}
	dead := len(nodes) == len(frozen)
	s.with(func(time.Time) {
		for i, node := range nodes {
			dead = dead && (frozen[i] != nil || node.Info.Dead)
		}
	})
	verdict, err := lease.Decide(b, frozen, dead)
	if err != nil {
		return fmt.Errorf("block %d: %w", b.Id, err)
	}
	end := &statepb.EndRecovery{RecoveryStamp: b.RecoveryStamp, Block: &statepb.BlockRef{Id: b.Id, Stamp: b.Stamp, Length: verdict.Length}}
	if len(verdict.Keep) > 0 {
		if err := s.sealReplicas(ctx, b, nodes, verdict); err != nil {
			return err
		}
		end.Block.Stamp = b.RecoveryStamp
	}
	if _, err := n.propose(ctx, &statepb.Command{Op: &statepb.Command_EndRecovery{EndRecovery: end}}); err != nil {
		return err
	}
	n.env.Log.Info("recovered a file", "inode", file, "block", b.Id, "length", verdict.Length, "replicas", len(verdict.Keep))
	return nil
}

// sealReplicas succeeds if at least one replica is sealed.
func (s *softState) sealReplicas(ctx context.Context, b *statepb.Block, nodes []*blockmap.Node, v lease.Verdict) error {
	var keep []*blockmap.Node
	for _, i := range v.Keep {
		keep = append(keep, nodes[i])
	}
	var failures []error
	for _, r := range s.ask(ctx, keep, func() *storagepb.Command {
		return &storagepb.Command{Action: &storagepb.Command_Seal{Seal: &storagepb.Seal{Block: b.Id, RecoveryStamp: b.RecoveryStamp, Length: v.Length}}}
	}) {
		if r.Error == "" {
			return nil
		}
		failures = append(failures, errors.New(r.Error))
	}
	return fmt.Errorf("seal block %d: %w", b.Id, errors.Join(failures...))
}

// ask sends a command to each DataNode, and returns their results in order. It
// does not wait for one that is, or falls, silent.
func (s *softState) ask(ctx context.Context, nodes []*blockmap.Node, command func() *storagepb.Command) []*storagepb.Result {
	unanswered := &storagepb.Result{Error: "the DataNode did not answer"}
	results := slices.Repeat([]*storagepb.Result{unanswered}, len(nodes))
	s.with(func(time.Time) {
		for i, node := range nodes {
			if session := s.sessions[node]; session != nil && s.term != 0 {
				s.order(session, command(), func(r *storagepb.Result) { results[i] = r })
			}
		}
	})
	var answers []*storagepb.Result
	s.await(ctx, time.Now().Add(answerWithin), func(now time.Time) bool {
		answers = slices.Clone(results)
		for i, node := range nodes {
			if results[i] == unanswered && node.Up(now) {
				return false
			}
		}
		return true
	})
	return answers
}

// takeOver ends the lease on an open file, and reports whether the file was
// closed in good time.
func (n *nameNode) takeOver(ctx context.Context, file *statepb.Inode) (closed bool, err error) {
	// Beginning again would void the attempt that is under way.
	if holder := file.File.Writer.GetHolder(); holder != "" {
		if _, err := n.beginRecovery(ctx, file.Id, holder); namespace.ReasonOf(err) == namespace.Outdated {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return n.awaitRecovery(ctx, file.Id), nil
}

func (n *nameNode) awaitRecovery(ctx context.Context, file uint64) (ended bool) {
	s := n.soft
	s.await(ctx, time.Now().Add(patience), func(time.Time) bool {
		holder, open := s.leases.Holder(file)
		ended = !open || holder != ""
		return ended || s.term == 0
	})
	return ended
}

// takingOver runs a command that opens a file. If a writer that has gone silent
// is in its way, it recovers the file and runs the command again.
func (n *nameNode) takingOver(ctx context.Context, run func() (*statepb.Result, error)) (*statepb.Result, error) {
	result, err := run()
	refusal, ok := errors.AsType[*namespace.Refusal](err)
	if !ok || refusal.Inode == nil {
		return result, err
	}
	holder, lapsed := refusal.Inode.File.Writer.Holder, false
	n.soft.with(func(now time.Time) { lapsed = holder == "" || n.soft.leases.Lapsed(holder, now) })
	if !lapsed {
		return nil, err
	}
	if _, err := n.takeOver(ctx, refusal.Inode); err != nil && namespace.ReasonOf(err) == 0 {
		return nil, err
	}
	return run()
}
