package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/provision"
)

// planJSON is the output of `plan --json`.
type planJSON struct {
	Cluster string         `json:"cluster"`
	New     bool           `json:"new"`
	Empty   bool           `json:"empty"`
	Hosts   []hostPlanJSON `json:"hosts"`
	Changes []string       `json:"changes"`
	Steps   []string       `json:"steps"`
}

type hostPlanJSON struct {
	Name    string           `json:"name"`
	Address string           `json:"address"`
	Dir     string           `json:"dir"`
	Roles   []string         `json:"roles"`
	Steps   []provision.Step `json:"steps"`
}

func describePlan(plan *provision.Plan) planJSON {
	out := planJSON{Cluster: plan.Deployment.Spec.Name, New: plan.New, Empty: plan.Empty(), Changes: append([]string{}, plan.Changes...), Steps: []string{}}
	for _, h := range plan.Hosts {
		out.Hosts = append(out.Hosts, hostPlanJSON{h.Name, h.Address, h.Dir, append([]string{}, h.Roles...), append([]provision.Step{}, h.Steps...)})
	}
	for _, step := range plan.Steps {
		out.Steps = append(out.Steps, step.Title())
	}
	if plan.New {
		for _, service := range plan.Deployment.Spec.ServiceRoles() {
			for _, role := range service.Roles {
				out.Steps = append(out.Steps, (&api.Step{Action: api.Action_ACTION_START, Role: role, Hosts: plan.Deployment.Spec.HostNames(role)}).Title())
			}
		}
	} else if !plan.Live && plan.Unreachable == nil {
		out.Steps = append(out.Steps, "start what ran before, and restart what has changed")
	}
	return out
}

func printPlan(w io.Writer, plan *provision.Plan) error {
	p := describePlan(plan)
	switch {
	case p.Empty:
		say(w, "No changes: cluster %s is as its spec says.", p.Cluster)
		return nil
	case p.New:
		say(w, "Cluster %s is new.", p.Cluster)
	case plan.Unreachable != nil:
		say(w, "Cluster %s has hosts out of reach, so the spec is not applied. Only the agents of the others are started:", p.Cluster)
	default:
		say(w, "Cluster %s:", p.Cluster)
	}
	var rows [][]string
	for _, h := range p.Hosts {
		var steps []string
		for _, step := range h.Steps {
			steps = append(steps, string(step))
		}
		if len(steps) > 0 {
			rows = append(rows, []string{"  " + h.Name, h.Address, h.Dir, strings.Join(steps, ", ")})
		}
	}
	err := printTable(w, rows)
	for _, line := range slices.Concat(p.Changes, p.Steps) {
		say(w, "  %s", line)
	}
	return err
}
