package api

import (
	"fmt"
	"slices"
	"strings"
)

// word turns ROLE_STATE_RUNNING into "running".
func word(value fmt.Stringer) string {
	name := value.String()
	return strings.ToLower(name[strings.LastIndexByte(name, '_')+1:])
}

// Word returns the value as operators and scripts see it.
func (v Liveness) Word() string { return word(v) }

// Word returns the value as operators and scripts see it.
func (v RoleState) Word() string { return word(v) }

// Word returns the value as operators and scripts see it.
func (v Severity) Word() string { return word(v) }

// Word returns the value as operators and scripts see it.
func (v Action) Word() string { return word(v) }

// Word returns the value as operators and scripts see it.
func (v JobState) Word() string { return word(v) }

// Title is a step in words, such as "stop datanode on host1, host2".
func (s *Step) Title() string {
	hosts := strings.Join(s.Hosts, ", ")
	if len(s.Hosts) > 4 {
		hosts = fmt.Sprintf("%d hosts", len(s.Hosts))
	}
	action := s.Action
	if action == Action_ACTION_SUSPEND {
		action = Action_ACTION_STOP
	}
	return fmt.Sprintf("%s %s on %s", action.Word(), s.Role, hosts)
}

// Title is an operation in words, such as "restart datanode on host2".
func (o *Operation) Title() string {
	title := strings.TrimSpace(o.Action.Word() + " " + o.Target)
	if o.Host != "" {
		title += " on " + o.Host
	}
	return title
}

// Question asks whether to go ahead with a start, stop or restart.
func (o *Operation) Question(cluster string) string {
	title := o.Title()
	return fmt.Sprintf("%s%s in cluster %s?", strings.ToUpper(title[:1]), title[1:], cluster)
}

// Ready reports whether the role runs and lacks nothing.
func (r *RoleStatus) Ready() bool {
	return r.GetState() == RoleState_ROLE_STATE_RUNNING && r.GetHealth().GetWaitingFor() == ""
}

// Role returns the status of a role on the host, or nil.
func (h *HostStatus) Role(name string) *RoleStatus {
	for _, role := range h.GetRoles() {
		if role.Name == name {
			return role
		}
	}
	return nil
}

// Containers counts the containers on every node.
func (r *ComputeReport) Containers() int {
	n := 0
	for _, node := range r.GetNodes() {
		n += len(node.Containers)
	}
	return n
}

// Totals adds up the nodes that are up.
func (r *ComputeReport) Totals() (capacity, allocated *Resources) {
	capacity, allocated = &Resources{}, &Resources{}
	for _, node := range r.GetNodes() {
		if node.Liveness == Liveness_LIVENESS_UP {
			capacity.MemoryBytes += node.Capacity.GetMemoryBytes()
			capacity.Cores += node.Capacity.GetCores()
			allocated.MemoryBytes += node.Allocated.GetMemoryBytes()
			allocated.Cores += node.Allocated.GetCores()
		}
	}
	return capacity, allocated
}

// Unfinished counts the jobs that wait or run.
func (r *ComputeReport) Unfinished() (n uint32) {
	for _, job := range r.GetJobs() {
		if job.State == JobState_JOB_STATE_PENDING || job.State == JobState_JOB_STATE_RUNNING {
			n++
		}
	}
	return n
}

// RunningOperation returns the operation under way, or nil.
func (s *Status) RunningOperation() *Operation { return Running(s.GetOperations()) }

// Running returns the one under way of some operations, newest first, or nil.
func Running(ops []*Operation) *Operation {
	if len(ops) > 0 && ops[0].State == OperationState_OPERATION_STATE_RUNNING {
		return ops[0]
	}
	return nil
}

// Progress says how far a running operation has come and what it waits for.
func (o *Operation) Progress() string {
	progress := fmt.Sprintf("%s, step %d of %d", o.Title(), min(int(o.Done)+1, len(o.Steps)), len(o.Steps))
	if o.Detail != "" {
		progress += ": " + o.Detail
	}
	return progress
}

// Stopped names the services that are stopped on every host, and such roles of
// the other services.
func (s *Status) Stopped() []string {
	var stopped []string
	for _, service := range s.GetServices() {
		roles := slices.DeleteFunc(slices.Clone(service.Roles), func(name string) bool {
			return slices.ContainsFunc(s.Hosts, func(h *HostStatus) bool {
				role := h.Role(name)
				return role != nil && role.State != RoleState_ROLE_STATE_STOPPED
			})
		})
		if len(roles) == len(service.Roles) {
			roles = []string{service.Name}
		}
		stopped = append(stopped, roles...)
	}
	return stopped
}

// Reviver returns the command that starts a cluster's dead agents.
func Reviver(dev bool) string {
	if dev {
		return "dev --detach"
	}
	return "apply"
}
