package resourcemanager

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/consensus"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/pki"
)

// longPoll is the longest that a call is held for a change.
const longPoll = 5 * time.Second

type server struct {
	env    *daemon.Env
	store  *store
	group  *consensus.Group[bool]
	leader atomic.Pointer[leader]
}

// Run runs a ResourceManager until ctx ends.
func Run(ctx context.Context, env *daemon.Env) (err error) {
	s := &server{env: env, store: &store{}}
	if s.group, err = consensus.Open(env, format, s.store); err != nil {
		return err
	}
	env.Port.Allow(api.NodeManager).Handle(computepb.NewNodeServiceHandler(s))
	env.Port.Allow(api.Manager, pki.User).Handle(api.NewComputeReportServiceHandler(s))
	env.Port.Allow(pki.User).Handle(api.NewTokenServiceHandler(s))
	hadoop := rpc.NewServer(rpc.ServerConfig{
		Authenticate:   s.authenticate,
		AllowSimple:    env.Config.Security.GetSimpleAuth(),
		RequirePrivacy: env.Config.Security.GetEncrypt(),
		Log:            env.Log,
	})
	s.handleClients(hadoop)
	s.handleMasters(hadoop)
	listener := env.Port.Hadoop()

	// The port outlives the group, which hands its leadership over through it.
	portCtx, closePort := context.WithCancel(context.WithoutCancel(ctx))
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error {
		defer closePort()
		return s.group.Run(ctx, s.lead)
	})
	parts.Go(func() error { return hadoop.Serve(ctx, listener) })
	parts.Go(func() error { return env.Serve(portCtx) })
	return parts.Wait()
}

// leader is the shell around one term's cluster.
type leader struct {
	ctx  context.Context // ends with the term
	term *computepb.Term

	mu      sync.Mutex
	cluster *cluster
}

func (s *server) lead(ctx context.Context, _ uint64, serve func()) error {
	var term *computepb.Term
	var records []*computepb.Application
	err := s.group.View(func(r pebble.Reader) (err error) {
		term = nextTerm(s.store.term, time.Now())
		records, err = readApplications(r)
		return err
	})
	if err != nil {
		return fmt.Errorf("read the applications: %w", err)
	}
	if err := s.propose(ctx, &computepb.Command{Kind: &computepb.Command_Begin{Begin: term}}); err != nil {
		return fmt.Errorf("begin epoch %d: %w", term.Epoch, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	l := &leader{ctx: ctx, term: term, cluster: newCluster(s.env.Config, s.env.Log, term, records, time.Now())}
	var ticking sync.WaitGroup
	defer ticking.Wait()
	defer cancel()
	ticking.Go(l.tick)
	s.leader.Store(l)
	defer s.leader.Store(nil)
	serve()

	for {
		var save *computepb.Save
		if l.await(ctx, &l.cluster.unsavedChanged, func(c *cluster) bool { save = c.nextSave(); return save != nil }) != nil {
			return nil
		}
		if err := s.propose(ctx, &computepb.Command{Kind: &computepb.Command_Save{Save: save}}); err != nil {
			return fmt.Errorf("save applications: %w", err)
		}
		l.do(func(c *cluster) { c.saved(save) })
	}
}

func (s *server) propose(ctx context.Context, command *computepb.Command) error {
	data, err := proto.Marshal(command)
	if err != nil {
		return err
	}
	accepted, err := s.group.Propose(ctx, data)
	if err == nil && !accepted {
		return &consensus.NotLeaderError{}
	}
	return err
}

func (l *leader) tick() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
			l.do((*cluster).tick)
		}
	}
}

// do hands the cluster an event, and schedules what follows from it.
func (l *leader) do(event func(*cluster)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cluster.now = time.Now()
	event(l.cluster)
	l.cluster.schedule()
}

// await tests a condition now and after each signal, until it holds.
func (l *leader) await(ctx context.Context, s *signal, met func(*cluster) bool) error {
	for {
		var changed <-chan struct{}
		l.do(func(c *cluster) {
			if !met(c) {
				changed = s.next()
			}
		})
		if changed == nil {
			return nil
		}
		select {
		case <-changed:
		case <-l.ctx.Done():
			return &consensus.NotLeaderError{}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// poll is await for a long poll, whose time-out is no error.
func (l *leader) poll(ctx context.Context, s *signal, met func(*cluster) bool) error {
	ctx, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	if err := l.await(ctx, s, met); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// awaitSave returns once the log has all that has happened to the application so far.
func (l *leader) awaitSave(ctx context.Context, a *app) error {
	var edits uint64
	l.do(func(*cluster) { edits = a.edits })
	return l.await(ctx, &a.changed, func(*cluster) bool { return a.savedEdits >= edits })
}

// leading returns this replica's term, if check finds that it leads.
func (s *server) leading(ctx context.Context, check func(context.Context) error) (*leader, error) {
	if err := check(ctx); err != nil {
		return nil, err
	}
	if l := s.leader.Load(); l != nil {
		return l, nil
	}
	return nil, &consensus.NotLeaderError{}
}

// standby turns a follower's refusal into the exception on which clients fail over.
func standby(err error) error {
	if _, ok := errors.AsType[*consensus.NotLeaderError](err); ok {
		return rpc.Errorf(rpc.Standby, "this ResourceManager does not lead")
	}
	return err
}

// signal wakes those who wait for something in a cluster to change.
type signal struct{ waiting chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) raise() {
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}
