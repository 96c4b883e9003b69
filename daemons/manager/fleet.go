package manager

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/manager/internal/desired"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/latest"
	"github.com/howdah-project/howdah/internal/port"
)

// The ages of a host's last heartbeat, on the manager's clock, at which it
// counts as silent, is no longer waited for, and counts as dead.
const (
	silentAfter = 4 * time.Second
	absentAfter = 10 * time.Second
	deadAfter   = time.Minute
)

// fleet is what the agents have told this leader.
type fleet struct {
	since   time.Time
	changes latest.Value[struct{}] // set when a host returns or its roles change

	mu    sync.Mutex
	hosts map[string]sighting // by host id
}

type sighting struct {
	at   time.Time // or when the wait for the first heartbeat began
	beat *api.Heartbeat
	// unready says since when each process that is not ready has been so, by pid.
	unready map[int32]time.Time
}

func newFleet() *fleet { return &fleet{since: time.Now(), hosts: map[string]sighting{}} }

func (f *fleet) record(id string, beat *api.Heartbeat) {
	f.mu.Lock()
	last, now := f.hosts[id], sighting{time.Now(), beat, map[int32]time.Time{}}
	for _, role := range beat.Roles {
		if role.Pid != 0 && !role.Ready() {
			now.unready[role.Pid] = cmp.Or(last.unready[role.Pid], now.at)
		}
	}
	f.hosts[id] = now
	f.mu.Unlock()
	if last.liveness() != api.Liveness_LIVENESS_UP || last.beat.AgentPid != beat.AgentPid ||
		!slices.EqualFunc(last.beat.Roles, beat.Roles, func(a, b *api.RoleStatus) bool { return proto.Equal(a, b) }) {
		f.changes.Set(struct{}{})
	}
}

// expect gives the hosts that are not up a new time to report in.
func (f *fleet) expect(spec *api.Spec) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, host := range spec.Hosts {
		if f.hosts[host.Id].beat == nil {
			f.hosts[host.Id] = sighting{at: time.Now()}
		}
	}
}

func (f *fleet) last(host *api.Host) sighting {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s, ok := f.hosts[host.GetId()]; ok {
		return s
	}
	return sighting{at: f.since}
}

func (s sighting) liveness() api.Liveness {
	switch age := time.Since(s.at); {
	case age > deadAfter:
		return api.Liveness_LIVENESS_DEAD
	case age > silentAfter || s.beat == nil:
		return api.Liveness_LIVENESS_SILENT
	}
	return api.Liveness_LIVENESS_UP
}

func (s sighting) absent() bool { return time.Since(s.at) > absentAfter }

func (s sighting) role(name string) *api.RoleStatus {
	return (&api.HostStatus{Roles: s.beat.GetRoles()}).Role(name)
}

// sightings returns the last of each host, by name.
func (f *fleet) sightings(spec *api.Spec) sightings {
	all := sightings{}
	for _, host := range spec.GetHosts() {
		all[host.Name] = f.last(host)
	}
	return all
}

type sightings map[string]sighting

// observed is a desired.Observed.
func (all sightings) observed(role, host string) *api.RoleStatus {
	if all[host].liveness() != api.Liveness_LIVENESS_UP {
		return nil
	}
	return all[host].role(role)
}

// await calls met at once, on every change of the fleet and ten times a second
// for the passing of time, until it returns true or the context ends.
func (f *fleet) await(ctx context.Context, met func() bool) error {
	for {
		_, changed := f.changes.Get()
		if met() {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// heartbeats implements api.HeartbeatServiceHandler.
type heartbeats struct{ *manager }

func (h heartbeats) Attend(ctx context.Context, stream *connect.BidiStream[api.Heartbeat, api.Orders]) error {
	l, err := h.leading(ctx)
	if err != nil {
		return err
	}
	id := port.Caller(ctx).Host
	ctx, hangUp := l.during(ctx)
	defer hangUp()
	go func() { // Receive fails at the latest when this handler returns
		defer hangUp()
		for {
			beat, err := stream.Receive()
			if err != nil {
				return
			}
			l.fleet.record(id, beat)
		}
	}()

	var sent *api.Orders
	err = l.state.Follow(ctx, func(state *desired.State) error {
		hosts := state.Spec().GetHosts()
		i := slices.IndexFunc(hosts, func(host *api.Host) bool { return host.Id == id })
		if i < 0 {
			return nil // `apply` has enrolled it, and has yet to send the spec
		}
		orders := state.Orders(hosts[i])
		if proto.Equal(orders, sent) {
			return nil
		}
		sent = orders
		return stream.Send(orders)
	})
	if errors.Is(err, context.Canceled) {
		return deposed()
	}
	return err
}
