package manager

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/howdah-project/howdah/daemons/manager/internal/desired"
	"github.com/howdah-project/howdah/daemons/manager/internal/health"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/latest"
)

const (
	reportInterval = 200 * time.Millisecond
	reportTimeout  = 2 * time.Second
)

// status puts together what is wished, what the agents see and what the
// services report.
func (l *leader) status(r report) *api.Status {
	state := l.state.Load()
	spec := state.Spec()
	status := &api.Status{
		Cluster: l.env.Config.ClusterName, Time: timestamppb.Now(), Storage: r.storage, Compute: r.compute,
		Operations: slices.Clone(state.Operations), Services: spec.ServiceRoles(), Replication: spec.GetStorage().GetReplication(),
	}
	if op := proto.CloneOf(state.Running()); op != nil {
		op.Detail, status.Operations[0] = l.waiting.Load(), op
	}
	for _, host := range spec.GetHosts() {
		status.Hosts = append(status.Hosts, hostStatus(state, host, l.fleet.last(host)))
	}
	health.Judge(status, state)
	return status
}

func hostStatus(state *desired.State, host *api.Host, seen sighting) *api.HostStatus {
	h := &api.HostStatus{
		Name: host.Name, Address: host.Address, Rack: host.Rack, Dir: host.Dir, AgentEndpoint: host.Endpoint(api.Agent),
		Liveness: seen.liveness(), AgentPid: seen.beat.GetAgentPid(), Metrics: seen.beat.GetMetrics(),
	}
	if seen.beat != nil {
		h.HeartbeatAge = durationpb.New(time.Since(seen.at))
	}
	for _, name := range host.Roles {
		role := proto.CloneOf(seen.role(name))
		if role == nil {
			role = &api.RoleStatus{Name: name, State: api.RoleState_ROLE_STATE_STOPPED}
			if state.Instance(name, host.Name).GetWish() == desired.Wish_WISH_RUN {
				role.State = api.RoleState_ROLE_STATE_STARTING
			}
		}
		if h.Liveness != api.Liveness_LIVENESS_UP && role.Health != nil {
			role.Health.Leader = false // it may have been deposed since
		}
		if since, ok := seen.unready[role.Pid]; ok {
			role.UnreadyFor = durationpb.New(time.Since(since))
		}
		h.Roles = append(h.Roles, role)
	}
	return h
}

// report is what the services' leaders say. A part is nil if none answered.
type report struct {
	storage *api.StorageReport
	compute *api.ComputeReport
}

// reports fetches reports: on demand, and repeatedly while anyone watches.
type reports struct {
	*leader
	watchers latest.Value[int]
	polled   latest.Value[report]

	connect sync.Once // masters never move, so the first spec will do
	storage *dial.Leader[api.StorageReportServiceClient]
	compute *dial.Leader[api.ComputeReportServiceClient]
}

func (rs *reports) fetch(ctx context.Context) (r report) {
	state := rs.state.Load()
	if state.Spec() == nil {
		return r
	}
	rs.connect.Do(func() { rs.dial(state.Spec()) })
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	// A failure leaves its part nil, which health.Judge turns into an alert.
	var calls sync.WaitGroup
	if state.WishesQuorum(api.NameNode) {
		calls.Go(func() {
			_ = rs.storage.Call(ctx, func(ctx context.Context, c api.StorageReportServiceClient) (err error) {
				r.storage, err = c.ReportStorage(ctx, &api.ReportStorageRequest{})
				return err
			})
		})
	}
	if state.WishesQuorum(api.ResourceManager) {
		calls.Go(func() {
			_ = rs.compute.Call(ctx, func(ctx context.Context, c api.ComputeReportServiceClient) (err error) {
				r.compute, err = c.ReportCompute(ctx, &api.ReportComputeRequest{})
				return err
			})
		})
	}
	calls.Wait()
	return r
}

func (rs *reports) dial(spec *api.Spec) {
	rs.storage = dial.NewLeader(rs.env.Identity, api.NameNode, spec.Endpoints(api.NameNode), api.NewStorageReportServiceClient)
	rs.compute = dial.NewLeader(rs.env.Identity, api.ResourceManager, spec.Endpoints(api.ResourceManager), api.NewComputeReportServiceClient)
}

func (rs *reports) close() {
	rs.connect.Do(func() { rs.dial(nil) })
	rs.storage.Close()
	rs.compute.Close()
}

func (rs *reports) poll() {
	for {
		if _, err := rs.watchers.Await(rs.ctx, func(n int) bool { return n > 0 }); err != nil {
			return
		}
		_, changed := rs.fleet.changes.Get()
		r, last := rs.fetch(rs.ctx), rs.polled.Load()
		if !proto.Equal(r.storage, last.storage) || !proto.Equal(r.compute, last.compute) {
			rs.polled.Set(r)
		}
		clock.Sleep(rs.ctx, reportInterval/10)
		select {
		case <-changed:
		case <-time.After(reportInterval):
		case <-rs.ctx.Done():
			return
		}
	}
}

// watch sends the status now, on every change, and often enough to show the
// age of heartbeats.
func (l *leader) watch(ctx context.Context, send func(*api.Status) error) error {
	l.reports.polled.Set(l.reports.fetch(ctx)) // the last poll may be hours old
	l.reports.watchers.Update(func(n int) int { return n + 1 })
	defer l.reports.watchers.Update(func(n int) int { return n - 1 })
	for {
		_, wishes := l.state.Get()
		_, roles := l.fleet.changes.Get()
		_, blocker := l.waiting.Get()
		r, reported := l.reports.polled.Get()
		if err := send(l.status(r)); err != nil {
			return err
		}
		if !clock.Sleep(ctx, 10*time.Millisecond) { // changes come in bursts
			return deposed()
		}
		select {
		case <-wishes:
		case <-roles:
		case <-blocker:
		case <-reported:
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return deposed()
		}
	}
}
