package desired

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/howdah-project/howdah/internal/api"
)

// Observed returns what a host last reported of a role. It is nil if the host
// has said nothing of it, or is not up.
type Observed func(role, host string) *api.RoleStatus

// Shorter names for the actions.
const (
	start   = api.Action_ACTION_START
	stop    = api.Action_ACTION_STOP
	restart = api.Action_ACTION_RESTART
	suspend = api.Action_ACTION_SUSPEND
)

// needs returns the roles without which a role cannot become ready.
func needs(role string) []string {
	switch role {
	case api.DataNode:
		return []string{api.NameNode}
	case api.ResourceManager:
		return []string{api.NameNode, api.DataNode}
	case api.NodeManager:
		return []string{api.NameNode, api.DataNode, api.ResourceManager}
	}
	return nil
}

func startOrder(spec *api.Spec) []string {
	var roles []string
	for _, service := range spec.ServiceRoles() {
		roles = append(roles, service.Roles...)
	}
	return roles
}

type steps []*api.Step

func (p *steps) add(action api.Action, role string, hosts []string) {
	if len(hosts) > 0 {
		*p = append(*p, &api.Step{Action: action, Role: role, Hosts: hosts})
	}
}

// Plan returns the steps of a start, stop or restart.
//
// Roles start after those that they need, and stop before them. A start also
// starts a needed role that is stopped everywhere. Stopping all of storage
// suspends compute, and starting it again resumes what was suspended. A restart
// takes one instance at a time, and leaves stopped ones stopped.
func (s *State) Plan(req *api.OperateRequest, observed Observed) ([]*api.Step, error) {
	spec := s.Spec()
	if spec == nil {
		return nil, errors.New("the cluster has no spec yet: run `howdah apply`")
	}
	chosen, err := choose(spec, req)
	if err != nil {
		return nil, err
	}
	switch req.Action {
	case start:
		return s.planStart(chosen, req), nil
	case stop:
		return s.planStop(chosen, req, observed)
	case restart:
		var plan steps
		for _, role := range startOrder(spec) {
			plan.restartEach(role, slices.DeleteFunc(chosen[role], func(host string) bool {
				return s.Instance(role, host).GetWish() != Wish_WISH_RUN
			}), observed)
		}
		if len(plan) == 0 {
			return nil, fmt.Errorf("%s is stopped: start it instead", req.Target)
		}
		return plan, nil
	}
	return nil, fmt.Errorf("%s is not an action to ask for", req.Action)
}

// choose returns the hosts that a request names, by role.
func choose(spec *api.Spec, req *api.OperateRequest) (map[string][]string, error) {
	if req.Host != "" && spec.Host(req.Host) == nil {
		return nil, fmt.Errorf("the cluster has no host called %q", req.Host)
	}
	chosen, known := map[string][]string{}, []string{api.All}
	for _, service := range spec.ServiceRoles() {
		known = append(append(known, service.Name), service.Roles...)
		for _, role := range service.Roles {
			if req.Target != role && req.Target != service.Name && (req.Target != api.All || role == api.Manager) {
				continue
			}
			hosts := slices.DeleteFunc(spec.HostNames(role), func(host string) bool { return req.Host != "" && host != req.Host })
			if len(hosts) > 0 {
				chosen[role] = hosts
			}
		}
	}
	if !slices.Contains(known, req.Target) {
		return nil, fmt.Errorf("%q is not a service or a role: choose from %s", req.Target, strings.Join(slices.Compact(known), ", "))
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("host %s has no %s", req.Host, req.Target)
	}
	return chosen, nil
}

func (s *State) planStart(chosen map[string][]string, req *api.OperateRequest) steps {
	order := startOrder(s.Spec())
	for _, role := range order {
		if chosen[role] == nil {
			continue
		}
		for _, needed := range needs(role) {
			running := slices.Concat(s.Wished(needed, Wish_WISH_RUN), chosen[needed])
			all := s.Spec().HostNames(needed)
			if n := len(slices.Compact(slices.Sorted(slices.Values(running)))); n == 0 || api.IsMaster(needed) && n <= len(all)/2 {
				chosen[needed] = all
			}
		}
	}
	var plan steps
	for _, role := range order {
		if chosen[role] == nil && req.Target == api.Storage && req.Host == "" {
			chosen[role] = s.Wished(role, Wish_WISH_SUSPEND)
		}
		plan.add(start, role, chosen[role])
	}
	return plan
}

func (s *State) planStop(chosen map[string][]string, req *api.OperateRequest, observed Observed) (steps, error) {
	left := slices.DeleteFunc(s.Wished(api.Manager, Wish_WISH_RUN), func(host string) bool {
		return slices.Contains(chosen[api.Manager], host) || !observed(api.Manager, host).Ready()
	})
	if chosen[api.Manager] != nil && len(left) <= len(s.Spec().HostsOf(api.Manager))/2 {
		return nil, errors.New("that would leave the managers without a quorum, and nothing to start them again: `howdah destroy` stops a whole cluster")
	}
	var plan steps
	for _, role := range slices.Backward(startOrder(s.Spec())) {
		if chosen[role] == nil && req.Target == api.Storage && req.Host == "" && len(needs(role)) > 0 {
			plan.add(suspend, role, s.Wished(role, Wish_WISH_RUN))
		}
		plan.add(stop, role, chosen[role])
	}
	return plan, nil
}

// restartEach takes the leader last, so that the group elects only once.
func (p *steps) restartEach(role string, hosts []string, observed Observed) {
	for _, leaders := range []bool{false, true} {
		for _, host := range hosts {
			if observed(role, host).GetHealth().GetLeader() == leaders {
				p.add(restart, role, []string{host})
			}
		}
	}
}

// PlanDeployment returns the steps that bring the hosts to a deployment: start
// what is new or should run and does not, and restart what runs with other
// settings or another binary. What an operator stopped stays stopped.
func (s *State) PlanDeployment(d *api.Deployment, observed Observed) []*api.Step {
	var plan steps
	for _, role := range startOrder(d.Spec) {
		var absent, stale []string
		for _, host := range d.Spec.HostsOf(role) {
			instance, status := s.Instance(role, host.Name), observed(role, host.Name)
			switch {
			case instance != nil && instance.Wish != Wish_WISH_RUN:
			case status.GetPid() != 0 && (status.ConfigDigest != d.Config(host, role).Digest() || api.IsBuiltin(role) && status.Binary != host.Binary):
				stale = append(stale, host.Name)
			case instance == nil || !status.Ready():
				absent = append(absent, host.Name)
			}
		}
		plan.add(start, role, absent)
		plan.restartEach(role, stale, observed)
	}
	return plan
}

// giveUpAfter is how many exits in a row fail a start.
const giveUpAfter = 2

// Blocker says what a step, whose orders are given, still waits for on a host,
// or why it has failed there. Both are empty when it is done.
func (s *State) Blocker(step *api.Step, host string, status *api.RoleStatus) (waiting string, failure error) {
	instance, subject := s.Instance(step.Role, host), step.Role+" on "+host
	switch {
	case status == nil || status.Generation < instance.GetGeneration():
		return subject + " has not carried out the order", nil
	case instance.GetWish() != Wish_WISH_RUN:
		if status.State != api.RoleState_ROLE_STATE_STOPPED {
			return subject + " has not stopped", nil
		}
	case status.Ready():
	case status.State == api.RoleState_ROLE_STATE_FAILED && status.Failures >= giveUpAfter:
		return "", fmt.Errorf("%s keeps failing: %s", subject, status.LastExit.GetReason())
	case status.Health == nil:
		return subject + " is starting", nil
	case !s.Starved(step.Role):
		return subject + " waits for " + status.Health.WaitingFor, nil
	}
	return "", nil
}

// Starved reports whether a role cannot become ready because the operator has
// stopped too many of the masters that it depends on.
func (s *State) Starved(role string) bool {
	return slices.ContainsFunc(append(needs(role), role), func(r string) bool { return api.IsMaster(r) && !s.WishesQuorum(r) })
}
