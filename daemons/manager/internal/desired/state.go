// Package desired is what the managers agree should run, the commands that
// change it, and the plans that starts, stops and new specs turn into. It does
// no I/O and reads no clock.
package desired

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
)

const keepOperations = 10

func key(role, host string) string { return role + "@" + host }

// Instance returns what is wished of a role on a host. It is nil for a role
// that has never been started, except that managers start with their host.
func (s *State) Instance(role, host string) *Instance {
	instance := s.GetInstances()[key(role, host)]
	if instance == nil && role == api.Manager {
		return &Instance{Wish: Wish_WISH_RUN}
	}
	return instance
}

// Spec returns the live spec, which is nil before the first is applied.
func (s *State) Spec() *api.Spec { return s.GetDeployment().GetSpec() }

// Wished returns the hosts on which the role has this wish.
func (s *State) Wished(role string, wish Wish) []string {
	return slices.DeleteFunc(s.Spec().HostNames(role), func(host string) bool { return s.Instance(role, host).GetWish() != wish })
}

// WishesQuorum reports whether enough of a master role should run to elect a leader.
func (s *State) WishesQuorum(role string) bool {
	return len(s.Wished(role, Wish_WISH_RUN)) > len(s.Spec().HostsOf(role))/2
}

// Running returns the operation under way, or nil.
func (s *State) Running() *api.Operation { return api.Running(s.GetOperations()) }

// Operation returns a recent operation, or nil.
func (s *State) Operation(id uint64) *api.Operation {
	for _, op := range s.GetOperations() {
		if op.Id == id {
			return op
		}
	}
	return nil
}

// Orders returns what a host should run.
func (s *State) Orders(host *api.Host) *api.Orders {
	orders := &api.Orders{Format: api.OrdersFormat, Agent: s.Deployment.Config(host, api.Agent)}
	for _, role := range host.Roles {
		instance := s.Instance(role, host.Name)
		orders.Roles = append(orders.Roles, &api.RoleOrder{
			Config: s.Deployment.Config(host, role), Run: instance.GetWish() == Wish_WISH_RUN,
			Generation: instance.GetGeneration(), Restarted: instance.GetRestarted(),
		})
	}
	return orders
}

// ErrUnknownCommand means that a newer binary wrote the command.
var ErrUnknownCommand = errors.New("unknown command")

// Apply returns the state after a command, or why the command is refused. Neither
// the receiver nor the command is changed. A command that is repeated has no second effect.
func (s *State) Apply(command *Command) (*State, error) {
	next := proto.CloneOf(s)
	switch c := command.Kind.(type) {
	case *Command_Begin:
		return next, next.begin(proto.CloneOf(c.Begin))
	case *Command_Order:
		next.order(c.Order)
	case *Command_Progress:
		if op := next.Running(); op != nil && op.Id == c.Progress.Operation && op.Done <= c.Progress.Done {
			op.Done, op.State, op.Detail = c.Progress.Done, c.Progress.State, c.Progress.Detail
		}
	case *Command_Found:
		if next.Founders == nil {
			next.Founders = map[string]string{}
		}
		if next.Founders[c.Found.Role] == "" {
			next.Founders[c.Found.Role] = c.Found.Replica
		}
	default:
		return nil, ErrUnknownCommand
	}
	return next, nil
}

func (s *State) begin(c *Begin) error {
	if s.Operation(c.Operation.Id) != nil {
		return nil
	}
	if op := s.Running(); op != nil {
		return fmt.Errorf("%q by %s is under way: try again when it has ended", op.Title(), op.User)
	}
	if c.Deployment != nil {
		if c.Deployment.Revision != s.Deployment.GetRevision() {
			return errors.New("the live spec changed after the plan was made: plan again")
		}
		s.deploy(c)
	}
	s.Operations = append([]*api.Operation{c.Operation}, s.Operations[:min(len(s.Operations), keepOperations-1)]...)
	s.Ordered = 0
	return nil
}

func (s *State) deploy(c *Begin) {
	kept := map[string]*Instance{}
	for _, host := range c.Deployment.Spec.Hosts {
		for _, role := range host.Roles {
			if instance := s.Instances[key(role, host.Name)]; instance != nil {
				kept[key(role, host.Name)] = instance
			}
		}
	}
	s.Instances, s.Deployment = kept, c.Deployment
	s.Deployment.Revision++
	if len(s.AuthorityKey) == 0 {
		s.AuthorityKey = c.AuthorityKey
	}
}

func (s *State) order(c *Order) {
	op := s.Running()
	if op == nil || op.Id != c.Operation || s.Ordered != c.Step || int(c.Step) >= len(op.Steps) {
		return
	}
	s.Ordered++
	step, wish := op.Steps[c.Step], Wish_WISH_RUN
	switch step.Action {
	case api.Action_ACTION_STOP:
		wish = Wish_WISH_STOP
	case api.Action_ACTION_SUSPEND:
		wish = Wish_WISH_SUSPEND
	}
	if s.Instances == nil {
		s.Instances = map[string]*Instance{}
	}
	for _, host := range step.Hosts {
		was := s.Instance(step.Role, host)
		next := &Instance{Wish: wish, Generation: was.GetGeneration() + 1, Restarted: was.GetRestarted()}
		if step.Action == api.Action_ACTION_RESTART {
			next.Restarted = next.Generation
		}
		s.Instances[key(step.Role, host)] = next
	}
}
