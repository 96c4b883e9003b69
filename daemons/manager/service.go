package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/howdah-project/howdah/daemons/manager/internal/desired"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/change"
	"github.com/howdah-project/howdah/internal/pki"
	"github.com/howdah-project/howdah/internal/port"
)

// service implements api.ManagerServiceHandler.
type service struct{ *manager }

func refuse(err error) error { return connect.NewError(connect.CodeFailedPrecondition, err) }

// leadingFor is leading, for a call that only the cluster's admin may make.
func (s service) leadingFor(ctx context.Context) (*leader, error) {
	if err := port.RequireUser(ctx, s.env.Config.Admin); err != nil {
		return nil, err
	}
	return s.leading(ctx)
}

func (s service) GetStatus(ctx context.Context, _ *api.GetStatusRequest) (*api.Status, error) {
	l, err := s.leading(ctx)
	if err != nil {
		return nil, err
	}
	return l.status(l.reports.fetch(ctx)), nil
}

func (s service) WatchStatus(ctx context.Context, _ *api.GetStatusRequest, stream *connect.ServerStream[api.Status]) error {
	l, err := s.leading(ctx)
	if err != nil {
		return err
	}
	ctx, done := l.during(ctx)
	defer done()
	return l.watch(ctx, stream.Send)
}

func (s service) GetDeployment(ctx context.Context, _ *api.GetDeploymentRequest) (*api.Deployment, error) {
	if _, err := s.leadingFor(ctx); err != nil {
		return nil, err
	}
	if d := s.state.Load().Deployment; d != nil {
		return d, nil
	}
	return &api.Deployment{}, nil
}

func (s service) Operate(ctx context.Context, req *api.OperateRequest) (*api.Operation, error) {
	l, err := s.leadingFor(ctx)
	if err != nil {
		return nil, err
	}
	state := l.state.Load()
	if op := state.Operation(req.Id); op != nil {
		return op, nil
	}
	op := newOperation(ctx, req.Id, req.Action)
	op.Target, op.Host = req.Target, req.Host
	if op.Steps, err = state.Plan(req, l.fleet.sightings(state.Spec()).observed); err != nil {
		return nil, refuse(err)
	}
	if req.DryRun {
		return op, nil
	}
	return op, l.begin(ctx, &desired.Begin{Operation: op})
}

func (s service) ApplySpec(ctx context.Context, req *api.ApplySpecRequest) (*api.Operation, error) {
	l, err := s.leadingFor(ctx)
	if err != nil {
		return nil, err
	}
	state, wanted := l.state.Load(), req.Deployment
	if op := state.Operation(req.Id); op != nil {
		return op, nil
	}
	if err := l.admissible(state, req); err != nil {
		return nil, refuse(err)
	}
	// Which daemons run with old settings is known only from heartbeats.
	if err := l.fleet.await(ctx, func() bool {
		return !slices.ContainsFunc(state.Spec().GetHosts(), func(host *api.Host) bool {
			seen := l.fleet.last(host)
			return seen.beat == nil && !seen.absent()
		})
	}); err != nil {
		return nil, err
	}
	op := newOperation(ctx, req.Id, api.Action_ACTION_APPLY)
	op.Steps = state.PlanDeployment(wanted, l.fleet.sightings(wanted.Spec).observed)
	begin := &desired.Begin{Operation: op}
	if !proto.Equal(wanted, state.Deployment) {
		begin.Deployment, begin.AuthorityKey = wanted, req.AuthorityKey
	}
	if req.DryRun {
		return op, nil
	}
	l.fleet.expect(wanted.Spec)
	return op, l.begin(ctx, begin)
}

func (l *leader) admissible(state *desired.State, req *api.ApplySpecRequest) error {
	d, config := req.Deployment, l.env.Config
	if d.GetSpec() == nil || d.ClusterId != config.ClusterId || d.Admin != config.Admin {
		return errors.New("the spec is for another cluster")
	}
	if len(state.AuthorityKey) == 0 && !req.DryRun {
		if _, err := pki.ParseAuthority(l.env.Identity.CA(), req.AuthorityKey); err != nil {
			return fmt.Errorf("the first spec must bring the cluster's signing key: %w", err)
		}
	}
	return change.Check(state.Spec(), d.Spec)
}

func newOperation(ctx context.Context, id uint64, action api.Action) *api.Operation {
	return &api.Operation{
		Id: id, Action: action, User: port.Caller(ctx).User,
		State: api.OperationState_OPERATION_STATE_RUNNING, Began: timestamppb.Now(),
	}
}

func (l *leader) begin(ctx context.Context, begin *desired.Begin) error {
	if begin.Operation.Id == 0 {
		return connect.NewError(connect.CodeInvalidArgument, errors.New("the operation needs an id"))
	}
	return l.propose(ctx, &desired.Command{Kind: &desired.Command_Begin{Begin: begin}})
}

func (s service) SignHostKey(ctx context.Context, req *api.SignHostKeyRequest) (*api.SignHostKeyResponse, error) {
	if _, err := s.leadingFor(ctx); err != nil {
		return nil, err
	}
	if !api.IsBuiltin(req.Role) {
		return nil, refuse(fmt.Errorf("%q is not a role of a host", req.Role))
	}
	authority, err := pki.ParseAuthority(s.env.Identity.CA(), s.state.Load().AuthorityKey)
	if err != nil {
		return nil, refuse(err)
	}
	chain, err := authority.Sign(req.Request, pki.Peer{Role: req.Role, Host: req.HostId}, req.Address)
	if err != nil {
		return nil, refuse(err)
	}
	s.env.Log.Info("signed a key", "role", req.Role, "host", req.HostId, "user", port.Caller(ctx).User)
	return &api.SignHostKeyResponse{Certificate: chain}, nil
}
