package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/howdah-project/howdah/daemons/manager/internal/desired"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
)

const stepTimeout = 90 * time.Second

// operate carries out operations for as long as the term lasts.
func (l *leader) operate() {
	for {
		state, err := l.state.Await(l.ctx, func(s *desired.State) bool { return s.Running() != nil })
		if err != nil || l.ctx.Err() != nil { // the next leader carries on
			return
		}
		if err := l.advance(state); err != nil && clock.Sleep(l.ctx, 100*time.Millisecond) {
			l.env.Log.Warn("cannot advance an operation", "operation", state.Running().Title(), "error", err)
		}
	}
}

// advance takes the running operation's next step and logs how it went.
func (l *leader) advance(state *desired.State) error {
	op := state.Running()
	progress := &desired.Progress{Operation: op.Id, Done: op.Done, State: op.State}
	var failure error
	if int(op.Done) < len(op.Steps) {
		step := op.Steps[op.Done]
		l.env.Log.Info(step.Title(), "operation", op.Title(), "user", op.User)
		order := &desired.Order{Operation: op.Id, Step: op.Done}
		if err := l.propose(l.ctx, &desired.Command{Kind: &desired.Command_Order{Order: order}}); err != nil {
			return err
		}
		if failure = l.awaitStep(step); l.ctx.Err() != nil {
			return l.ctx.Err()
		}
		if failure == nil {
			progress.Done++
		}
	}
	if failure == nil && int(progress.Done) == len(op.Steps) {
		progress.State, failure = api.OperationState_OPERATION_STATE_DONE, l.skipped(op)
	}
	if failure != nil {
		progress.State, progress.Detail = api.OperationState_OPERATION_STATE_FAILED, failure.Error()
		l.env.Log.Warn("an operation failed", "operation", op.Title(), "error", failure)
	}
	return l.propose(l.ctx, &desired.Command{Kind: &desired.Command_Progress{Progress: progress}})
}

// awaitStep waits until the step is done on every host that answers. One host
// that is down must not keep a service from starting on the others.
func (l *leader) awaitStep(step *api.Step) (failure error) {
	ctx, cancel := context.WithTimeout(l.ctx, stepTimeout)
	defer cancel()
	defer l.waiting.Set("")
	state := l.state.Load()
	var waiting string
	timedOut := l.fleet.await(ctx, func() bool {
		all := l.fleet.sightings(state.Spec())
		waiting = ""
		for _, host := range step.Hosts {
			if all[host].absent() {
				continue
			}
			blocker, err := state.Blocker(step, host, all.observed(step.Role, host))
			if failure = err; err != nil {
				return true
			}
			if waiting == "" {
				waiting = blocker
			}
		}
		if waiting != l.waiting.Load() {
			l.waiting.Set(waiting)
		}
		return waiting == ""
	})
	if timedOut != nil {
		return fmt.Errorf("gave up after %s: %s", stepTimeout, waiting)
	}
	return failure
}

// skipped names the hosts that an operation went on without.
func (l *leader) skipped(op *api.Operation) error {
	all := l.fleet.sightings(l.state.Load().Spec())
	var absent []string
	for _, step := range op.Steps {
		absent = append(absent, slices.DeleteFunc(slices.Clone(step.Hosts), func(host string) bool { return !all[host].absent() })...)
	}
	if len(absent) == 0 {
		return nil
	}
	slices.Sort(absent)
	return errors.New("no heartbeat from " + strings.Join(slices.Compact(absent), ", ") + ": the order stands, and is carried out there when the agent reports")
}

// foundGroups bootstraps the NameNodes' and ResourceManagers' groups. The
// founder is logged first, so that there is only ever one, whoever leads and
// whatever loses its data later.
func (l *leader) foundGroups() {
	for {
		_, changed := l.fleet.changes.Get()
		var retry <-chan time.Time
		for _, role := range []string{api.NameNode, api.ResourceManager} {
			if err := l.found(role); err != nil && l.ctx.Err() == nil {
				l.env.Log.Warn("cannot found a group", "role", role, "error", err)
				retry = time.After(time.Second)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *leader) found(role string) error {
	for _, host := range l.state.Load().Spec().HostsOf(role) {
		replica := l.fleet.last(host).role(role).GetHealth().GetUnformedReplica()
		if replica == "" {
			continue
		}
		if l.state.Load().Founders[role] == "" {
			found := &desired.Found{Role: role, Replica: replica}
			if err := l.propose(l.ctx, &desired.Command{Kind: &desired.Command_Found{Found: found}}); err != nil {
				return err
			}
		}
		if l.state.Load().Founders[role] == replica {
			client := dial.Client(l.env.Identity, role)
			_, err := api.NewReplicaServiceClient(client, dial.URL(host.Endpoint(role))).Bootstrap(l.ctx, &api.BootstrapRequest{ReplicaId: replica})
			client.CloseIdleConnections()
			return err
		}
	}
	return nil
}
