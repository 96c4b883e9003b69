package api

import (
	"fmt"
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
