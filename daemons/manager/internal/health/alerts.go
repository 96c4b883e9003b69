// Package health judges a cluster's status: which alerts fire, and whether it
// is healthy. It does no I/O and reads no clock.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/howdah-project/howdah/daemons/manager/internal/desired"
	"github.com/howdah-project/howdah/internal/api"
)

const (
	warning  = api.Severity_SEVERITY_WARNING
	critical = api.Severity_SEVERITY_CRITICAL
)

// rule declares an alert. Its remedy is a format string.
type rule struct {
	code     string
	severity api.Severity
	remedy   string
}

var (
	hostSilent = rule{"host_silent", critical, "check the host and its network; `howdah %s` starts its agent"}
	hostDead   = rule{"host_dead", critical, hostSilent.remedy}
	roleFailed = rule{"role_failed", critical, "read `howdah logs %s --host %s`"}
	roleStuck  = rule{"role_waiting", warning, roleFailed.remedy}
	noLeader   = rule{"no_leader", critical, "bring back a majority of the %ss"}
	diskFull   = rule{api.DiskFull, warning, "delete files or add disks"}
	missing    = rule{"blocks_missing", critical, "bring back the DataNodes or disks that held them, or rewrite the files"}
	corrupt    = rule{"blocks_corrupt", warning, "check the disks; a block that has a good replica is copied from it"}
	lacking    = rule{"blocks_under_replicated", warning, "they are copied once their DataNode counts as dead; or bring it back"}
	unknown    = rule{"replicas_unknown", warning, "once no newer NameNode state can turn up, run `howdah storage release-unknown`"}
	safeMode   = rule{"safe_mode", warning, "bring back the DataNodes that are down"}
)

// stuckAfter is how long a process may be unready before that is news. It
// outlasts a start and an election.
const stuckAfter = 10 * time.Second

// Judge fills in a status's alerts and its verdict.
func Judge(status *api.Status, state *desired.State) {
	j := &judge{status: status, state: state}
	status.Healthy = state.Spec() != nil
	for _, host := range status.Hosts {
		j.host(host)
	}
	j.storage()
	j.compute()
	slices.SortStableFunc(status.Alerts, func(a, b *api.Alert) int { return cmp.Compare(b.Severity, a.Severity) })
}

type judge struct {
	status *api.Status
	state  *desired.State
}

func (j *judge) raise(r rule, host, message string, remedyArgs ...any) {
	j.status.Alerts = append(j.status.Alerts, &api.Alert{
		Code: r.code, Severity: r.severity, Host: host, Message: message, Remedy: fmt.Sprintf(r.remedy, remedyArgs...),
	})
}

func (j *judge) require(condition bool) bool {
	j.status.Healthy = j.status.Healthy && condition
	return condition
}

// host raises one alert for a host that is not up, and none for its roles.
func (j *judge) host(h *api.HostStatus) {
	if !j.require(h.Liveness == api.Liveness_LIVENESS_UP) {
		r, message := hostSilent, h.Name+" has not reported to this manager"
		if h.Liveness == api.Liveness_LIVENESS_DEAD {
			r = hostDead
		}
		if h.HeartbeatAge != nil {
			message = fmt.Sprintf("%s has sent no heartbeat for %s", h.Name, h.HeartbeatAge.AsDuration().Round(time.Second))
		}
		j.raise(r, h.Name, message, api.Reviver(j.state.Deployment.Small))
		return
	}
	for _, role := range h.Roles {
		instance := j.state.Instance(role.Name, h.Name)
		if instance != nil && instance.Wish != desired.Wish_WISH_RUN || j.require(instance != nil && role.Ready()) {
			continue
		}
		switch {
		case role.State == api.RoleState_ROLE_STATE_FAILED:
			j.raise(roleFailed, h.Name, fmt.Sprintf("%s on %s failed: %s", role.Name, h.Name, role.LastExit.GetReason()), role.Name, h.Name)
		case role.UnreadyFor.AsDuration() <= stuckAfter:
		case role.Health == nil && role.State == api.RoleState_ROLE_STATE_STARTING:
			j.raise(roleStuck, h.Name, fmt.Sprintf("%s on %s does not answer its agent", role.Name, h.Name), role.Name, h.Name)
		case role.Health.GetWaitingFor() != "":
			j.raise(roleStuck, h.Name, fmt.Sprintf("%s on %s waits for %s", role.Name, h.Name, role.Health.WaitingFor), role.Name, h.Name)
		}
	}
	limits := j.state.Spec().Alert(api.DiskFull)
	for _, disk := range h.Metrics.GetDisks() {
		r, percent := diskFull, uint32(100*disk.UsedBytes/max(disk.SizeBytes, 1))
		if percent >= limits.Critical {
			r.severity = critical
		}
		if percent >= limits.Warning {
			j.raise(r, h.Name, fmt.Sprintf("the disk of %s on %s is %d%% full", disk.Path, h.Name, percent))
		}
	}
}

// led reports whether a group that should run has a leader that answers.
func (j *judge) led(role string, answered bool) bool {
	if len(j.state.Wished(role, desired.Wish_WISH_RUN)) == 0 {
		return false
	}
	if !j.require(answered) && j.state.Running() == nil {
		j.raise(noLeader, "", "no "+role+" leads", role)
	}
	return answered
}

// joined requires that the master sees every worker that should run.
func (j *judge) joined(role string, up map[string]bool) {
	for _, host := range j.state.Wished(role, desired.Wish_WISH_RUN) {
		j.require(up[host])
	}
}

func (j *judge) storage() {
	s := j.status.Storage
	if !j.led(api.NameNode, s != nil) {
		return
	}
	up := map[string]bool{}
	for _, node := range s.Datanodes {
		up[node.Host] = node.Liveness == api.Liveness_LIVENESS_UP
	}
	j.joined(api.DataNode, up)
	if !j.require(s.SafeMode == "") {
		j.raise(safeMode, "", "storage is in safe mode: "+s.SafeMode)
		return // the counts mean nothing yet
	}
	blocks := func(n uint64) string { return english.Plural(int(n), "block", "") }
	if !j.require(s.Missing == 0) {
		j.raise(missing, "", blocks(s.Missing)+" without a live replica")
	}
	if s.UnknownReplicas > 0 {
		j.raise(unknown, "", english.Plural(int(s.UnknownReplicas), "replica", "")+" left from before a restore")
	}
	if s.Corrupt > 0 {
		j.raise(corrupt, "", blocks(s.Corrupt)+" with a damaged replica")
	}
	if j.require(s.UnderReplicated <= s.Unplaceable); s.UnderReplicated > 0 {
		r := lacking
		if s.UnderReplicated <= s.Unplaceable {
			r.remedy = "start or add DataNodes, or lower the files' replication"
		}
		j.raise(r, "", blocks(s.UnderReplicated)+" with too few replicas")
	}
}

func (j *judge) compute() {
	if !j.led(api.ResourceManager, j.status.Compute != nil) {
		return
	}
	up := map[string]bool{}
	for _, node := range j.status.Compute.Nodes {
		up[node.Host] = node.Liveness == api.Liveness_LIVENESS_UP
	}
	j.joined(api.NodeManager, up)
}
