package manager

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"connectrpc.com/connect"
	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/manager/internal/desired"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/consensus"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/latest"
	"github.com/howdah-project/howdah/internal/pki"
)

const (
	format   = 1
	stateKey = "state"
)

type manager struct {
	env   *daemon.Env
	group *consensus.Group[error]
	state latest.Value[*desired.State]
	term  latest.Value[*leader] // nil unless this replica leads
}

// leader is the manager during one term of leadership.
type leader struct {
	*manager
	ctx     context.Context // ends with the term
	fleet   *fleet
	reports *reports
	waiting latest.Value[string] // what the running operation waits for
}

// Run is the manager's daemon.Main.
func Run(ctx context.Context, env *daemon.Env) (err error) {
	m := &manager{env: env}
	if m.group, err = consensus.Open(env, format, consensus.Machine[error](machine{&m.state})); err != nil {
		return err
	}
	env.Port.Allow(pki.User).Handle(api.NewManagerServiceHandler(service{m}))
	env.Port.Allow(api.Agent).Handle(api.NewHeartbeatServiceHandler(heartbeats{m}))
	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error { return env.Serve(ctx) })
	workers.Go(func() error { return m.group.Run(ctx, m.lead) })
	return workers.Wait()
}

func (m *manager) lead(ctx context.Context, _ uint64, serve func()) error {
	l := &leader{manager: m, ctx: ctx, fleet: newFleet()}
	l.reports = &reports{leader: l}
	defer l.reports.close()
	m.term.Set(l)
	defer m.term.Set(nil)
	serve()
	var workers sync.WaitGroup
	workers.Go(l.operate)
	workers.Go(l.foundGroups)
	workers.Go(l.reports.poll)
	workers.Wait()
	return nil
}

// leading returns the current term, once a quorum has confirmed it.
func (m *manager) leading(ctx context.Context) (*leader, error) {
	if err := m.group.Verify(ctx); err != nil {
		return nil, consensus.ConnectError(err)
	}
	if l := m.term.Load(); l != nil {
		return l, nil
	}
	return nil, deposed()
}

func deposed() error { return consensus.ConnectError(&consensus.NotLeaderError{}) }

// during returns a context that also ends with the term.
func (l *leader) during(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(l.ctx, cancel)
	return ctx, func() { unhook(); cancel() }
}

func (l *leader) propose(ctx context.Context, command *desired.Command) error {
	data, err := proto.Marshal(command)
	if err != nil {
		return err
	}
	refusal, err := l.group.Propose(ctx, data)
	if refusal != nil {
		return connect.NewError(connect.CodeFailedPrecondition, refusal)
	}
	return consensus.ConnectError(err)
}

// machine keeps the whole state under one key. It is small, and changes only
// when an operator asks for something.
type machine struct{ state *latest.Value[*desired.State] }

func (m machine) Load(r pebble.Reader) error {
	state := &desired.State{}
	data, closer, err := r.Get([]byte(stateKey))
	if err == nil {
		err = proto.Unmarshal(data, state)
		closer.Close()
	}
	if err != nil && !errors.Is(err, pebble.ErrNotFound) {
		return fmt.Errorf("load the desired state: %w", err)
	}
	m.state.Set(state)
	return nil
}

func (m machine) Apply(b *pebble.Batch, _ uint64, data []byte) (refusal, err error) {
	command := &desired.Command{}
	if err := proto.Unmarshal(data, command); err != nil {
		return nil, err
	}
	next, refusal := m.state.Load().Apply(command)
	if errors.Is(refusal, desired.ErrUnknownCommand) {
		return nil, refusal
	} else if refusal != nil {
		return refusal, nil
	}
	if data, err = (proto.MarshalOptions{Deterministic: true}).Marshal(next); err != nil {
		return nil, err
	}
	m.state.Set(next)
	return nil, b.Set([]byte(stateKey), data, nil)
}
