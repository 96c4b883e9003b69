package console

import (
	"fmt"
	"slices"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/tui/widget"
)

// services is a tree of services, their roles, and the roles' instances. An
// instance is listed if its role is expanded, or if it does not run.
type services struct{ expanded map[string]bool }

// serviceRow is a service, a role, or with a host one instance.
type serviceRow struct {
	target string
	roles  []string
	depth  int
	host   *api.HostStatus
}

func (r serviceRow) key() string { return r.target + "@" + r.host.GetName() }

func (*services) title() string { return "Services" }

func (v *services) rows(s *api.Status) []serviceRow {
	var rows []serviceRow
	for _, service := range s.GetServices() {
		depth := 0
		if len(service.Roles) > 1 {
			rows, depth = append(rows, serviceRow{target: service.Name, roles: service.Roles}), 1
		}
		for _, name := range service.Roles {
			rows = append(rows, serviceRow{target: name, roles: []string{name}, depth: depth})
			for _, host := range s.Hosts {
				if role := host.Role(name); role != nil && (v.expanded[name] || conditionOf(host, role).tone != widget.Good) {
					rows = append(rows, serviceRow{target: name, roles: []string{name}, depth: depth + 1, host: host})
				}
			}
		}
	}
	return rows
}

func (v *services) items(s *api.Status) []string { return keysOf(v.rows(s), serviceRow.key) }

func (v *services) toggle(row serviceRow) {
	open := slices.ContainsFunc(row.roles, func(role string) bool { return v.expanded[role] })
	for _, role := range row.roles {
		v.expanded[role] = !open
	}
}

func (v *services) view(s *api.Status, chosen, width, height int) []string {
	rows := v.rows(s)
	return widget.Table(instanceColumns("SERVICE"), len(rows), chosen, func(i int) []string {
		row := rows[i]
		indent := fmt.Sprintf("%*s", 2*row.depth, "")
		if row.host != nil {
			return instanceCells(s, row.host, row.host.Role(row.target), indent+plain.Line(row.host.Name))
		}
		name, restarts := plain.Line(row.target), uint32(0)
		if row.depth == 0 {
			name = widget.Strong.Paint(name)
		}
		note, running := tally(s, row.roles...)
		if len(row.roles) > 1 {
			return []string{name, running, "", "", "", ""}
		}
		for _, host := range s.Hosts {
			role := host.Role(row.target)
			if restarts += role.GetRestarts(); role.GetHealth().GetLeader() {
				note += "  " + widget.Accent.Paint("leader "+plain.Line(host.Name))
			}
		}
		return []string{indent + name, running, "", "", fmt.Sprint(restarts), note}
	}, width, height)
}

func instanceColumns(first string) []widget.Column {
	return []widget.Column{{Title: first, Max: 28}, {Title: "STATE"}, {Title: "PID", Right: true}, {Title: "UP", Right: true}, {Title: "RESTARTS", Right: true}, {}}
}

func instanceCells(s *api.Status, host *api.HostStatus, role *api.RoleStatus, name string) []string {
	cells := []string{name, conditionOf(host, role).String(), "", "", fmt.Sprint(role.Restarts), ""}
	if role.Pid != 0 {
		cells[2], cells[3] = fmt.Sprint(role.Pid), span(s.Time.AsTime().Sub(role.Started.AsTime()))
	}
	switch {
	case role.Health.GetWaitingFor() != "":
		cells[5] = widget.Warn.Paint("waits for " + plain.Line(role.Health.WaitingFor))
	case role.State == api.RoleState_ROLE_STATE_FAILED:
		cells[5] = widget.Bad.Paint(plain.Line(role.LastExit.GetReason()))
	case role.Health.GetLeader():
		cells[5] = widget.Accent.Paint("leader")
	case role.Restarts > 0:
		cells[5] = widget.Dim.Paint("last: " + plain.Line(role.LastExit.GetReason()))
	}
	return cells
}
