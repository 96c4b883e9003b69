package namenode

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/howdah-project/howdah/daemons/namenode/internal/blockmap"
	"github.com/howdah-project/howdah/daemons/namenode/internal/lease"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/clock"
)

const (
	// tick is how often timers are looked at when nothing happens.
	tick = 250 * time.Millisecond
	// planGap is the pause between two plans, which bounds their share of the lock.
	planGap = 2 * time.Millisecond
)

// softState is what a NameNode keeps in memory only.
type softState struct {
	log *slog.Logger
	// work calls for tend.
	work signal

	mu     sync.Mutex
	blocks *blockmap.Map
	// loadFrom is the first block that the map may still lack, or zero.
	loadFrom uint64
	leases   *lease.Table
	sessions map[*blockmap.Node]*session
	// term is zero unless this NameNode leads.
	term uint64
	// changed is made by the first to wait, and closed by announce.
	changed chan struct{}
}

func newSoftState(log *slog.Logger) *softState {
	return &softState{log: log, work: newSignal(), sessions: map[*blockmap.Node]*session{}}
}

// with calls use under the lock.
func (s *softState) with(use func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(time.Now())
}

// announce is called under the lock, after a change.
func (s *softState) announce() {
	s.wake()
	if s.term != 0 {
		s.work.raise()
	}
}

func (s *softState) wake() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// await tests a condition under the lock, after each change and each tick. It
// reports whether it was met before the deadline.
func (s *softState) await(ctx context.Context, deadline time.Time, met func(now time.Time) bool) bool {
	for {
		var done, late bool
		var changed chan struct{}
		s.with(func(now time.Time) {
			if done, late = met(now), now.After(deadline); !done && s.changed == nil {
				s.changed = make(chan struct{})
			}
			changed = s.changed
		})
		if done || late {
			return done
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (s *softState) enrol(record *statepb.DataNode) {
	if err := s.blocks.Enrol(record); err != nil {
		s.log.Error("ignoring a DataNode", "host", record.Host, "error", err)
	}
}

// tend finds DataNodes dead, and on the leader sends them their orders.
func (s *softState) tend(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for s.work.await(ctx, ticker.C) {
		s.with(func(now time.Time) {
			for _, node := range s.blocks.Tick(now) {
				s.log.Warn("a DataNode is dead", "host", node.Info.Host)
				if session := s.sessions[node]; session != nil {
					s.drop(session)
				}
			}
			orders, more := s.blocks.Plan(now)
			for _, o := range orders {
				s.dispatch(o)
			}
			if more {
				s.work.raise()
			}
			s.wake()
		})
		clock.Sleep(ctx, planGap)
	}
}

func (s *softState) dispatch(o *blockmap.Orders) {
	session := s.sessions[o.Node]
	if session == nil {
		return // its next inventory will show what is left to do
	}
	for _, c := range o.Copies {
		s.order(session, &storagepb.Command{Action: &storagepb.Command_Copy{Copy: c}}, func(r *storagepb.Result) {
			if r.Error != "" {
				s.log.Warn("a copy failed", "block", c.Block, "from", o.Node.Info.Host, "to", c.Target.Host, "error", r.Error)
			}
			s.blocks.CopyEnded(c, r.Error == "", time.Now())
		})
	}
	for rows := range slices.Chunk(o.Deletes, storagepb.MaxRows) {
		table := new(storagepb.Replicas)
		for _, r := range rows {
			table.Add(r)
		}
		s.order(session, &storagepb.Command{Action: &storagepb.Command_Delete{Delete: &storagepb.Delete{Replicas: table}}}, nil)
	}
	for ids := range slices.Chunk(o.Purges, storagepb.MaxRows) {
		s.order(session, &storagepb.Command{Action: &storagepb.Command_Purge{Purge: &storagepb.Purge{Blocks: ids}}}, nil)
	}
}

// A signal wakes one goroutine. Raising it twice before that runs is as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await waits for the signal or the timer, and reports whether the context is live.
func (s signal) await(ctx context.Context, timer <-chan time.Time) bool {
	select {
	case <-s:
	case <-timer:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
