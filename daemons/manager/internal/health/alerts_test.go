package health

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/howdah-project/howdah/daemons/manager/internal/desired"
	"github.com/howdah-project/howdah/internal/api"
)

// cluster is two hosts, a and b, that have run every role for an hour.
type cluster struct {
	*api.Status
	state *desired.State
	b     *api.HostStatus
}

func newCluster() cluster {
	const up = api.Liveness_LIVENESS_UP
	spec := &api.Spec{}
	c := cluster{
		Status: &api.Status{Storage: &api.StorageReport{}, Compute: &api.ComputeReport{}},
		state:  &desired.State{Deployment: &api.Deployment{Spec: spec}, Instances: map[string]*desired.Instance{}},
	}
	for _, name := range []string{"a", "b"} {
		c.b = &api.HostStatus{Name: name, Liveness: up, Metrics: &api.HostMetrics{Disks: []*api.Disk{{SizeBytes: 100, UsedBytes: 84}, {}}}}
		for _, role := range api.BuiltinRoles()[1:] {
			c.b.Roles = append(c.b.Roles, &api.RoleStatus{Name: role, State: api.RoleState_ROLE_STATE_RUNNING, Pid: 1, UnreadyFor: durationpb.New(time.Minute)})
			c.state.Instances[role+"@"+name] = &desired.Instance{Wish: desired.Wish_WISH_RUN}
		}
		spec.Hosts, c.Hosts = append(spec.Hosts, &api.Host{Name: name, Roles: api.BuiltinRoles()[1:]}), append(c.Hosts, c.b)
		c.Storage.Datanodes = append(c.Storage.Datanodes, &api.DataNodeReport{Host: name, Liveness: up})
		c.Compute.Nodes = append(c.Compute.Nodes, &api.NodeReport{Host: name, Liveness: up})
	}
	return c
}

func (c cluster) stop(role string, hosts ...*api.HostStatus) {
	for _, host := range hosts {
		c.state.Instances[role+"@"+host.Name].Wish, host.Role(role).State = desired.Wish_WISH_STOP, api.RoleState_ROLE_STATE_STOPPED
	}
}

func TestJudge(t *testing.T) {
	const failed, dead = api.RoleState_ROLE_STATE_FAILED, api.Liveness_LIVENESS_DEAD
	waits := &api.DaemonHealth{WaitingFor: "a NameNode"}
	for _, c := range []struct {
		name    string
		edit    func(cluster)
		healthy bool
		alerts  string
	}{
		{"all is well", func(cluster) {}, true, ""},
		{"no spec yet", func(c cluster) { c.state.Deployment, c.Hosts = nil, nil }, false, ""},
		{"a silent host", func(c cluster) { c.b.Liveness = api.Liveness_LIVENESS_SILENT }, false, "critical host_silent b"},
		{"a dead host raises one alert", func(c cluster) {
			c.b.Liveness, c.Storage.Datanodes[1].Liveness, c.Compute.Nodes[1].Liveness = dead, dead, dead
			c.b.Role(api.DataNode).State, c.b.Metrics.Disks[0].UsedBytes = failed, 99
		}, false, "critical host_dead b"},
		{"a failed role", func(c cluster) { c.b.Role(api.DataNode).State = failed }, false, "critical role_failed b"},
		{"a role that has just begun to wait", func(c cluster) { c.b.Roles[0].Health, c.b.Roles[0].UnreadyFor = waits, durationpb.New(time.Second) }, false, ""},
		{"a role that has waited long", func(c cluster) { c.b.Roles[0].Health = waits }, false, "warning role_waiting b"},
		{"a frozen role", func(c cluster) { c.b.Roles[0].State = api.RoleState_ROLE_STATE_STARTING }, false, "warning role_waiting b"},
		{"a role never started", func(c cluster) { delete(c.state.Instances, "datanode@b") }, false, ""},
		{"a stopped role", func(c cluster) { c.stop(api.DataNode, c.b); c.Storage.Datanodes[1].Liveness = dead }, true, ""},
		{"a stopped service", func(c cluster) {
			c.stop(api.ResourceManager, c.Hosts...)
			c.stop(api.NodeManager, c.Hosts...)
			c.Compute = nil
		}, true, ""},
		{"a DataNode that has not joined", func(c cluster) { c.Storage.Datanodes = nil }, false, ""},
		{"a NodeManager that has not joined", func(c cluster) { c.Compute.Nodes = nil }, false, ""},
		{"no leader", func(c cluster) { c.Storage = nil }, false, "critical no_leader"},
		{"no leader during an operation", func(c cluster) {
			c.Storage, c.state.Operations = nil, []*api.Operation{{State: api.OperationState_OPERATION_STATE_RUNNING}}
		}, false, ""},
		{"safe mode hides the counts", func(c cluster) { c.Storage.SafeMode, c.Storage.Missing = "waiting", 5 }, false, "warning safe_mode"},
		{"a replica that could be placed", func(c cluster) { c.Storage.UnderReplicated, c.Storage.Unplaceable = 2, 1 }, false, "warning blocks_under_replicated"},
		{"replicas with nowhere to go", func(c cluster) { c.Storage.UnderReplicated, c.Storage.Unplaceable = 2, 2 }, true, "warning blocks_under_replicated"},
		{"replicas from before a restore", func(c cluster) { c.Storage.UnknownReplicas = 3 }, true, "warning replicas_unknown"},
		{"the worst comes first", func(c cluster) { c.b.Metrics.Disks[0].UsedBytes, c.Storage.Missing, c.Storage.Corrupt = 85, 1, 1 },
			false, "critical blocks_missing, warning disk_full b, warning blocks_corrupt"},
		{"tuned thresholds", func(c cluster) {
			c.state.Spec().Alerts, c.b.Metrics.Disks[0].UsedBytes = []*api.AlertRule{{Code: api.DiskFull, Warning: 50, Critical: 60}}, 59
		}, true, "critical disk_full a, warning disk_full b"},
	} {
		cluster := newCluster()
		c.edit(cluster)
		Judge(cluster.Status, cluster.state)
		var alerts []string
		for _, a := range cluster.Alerts {
			alerts = append(alerts, strings.TrimSpace(a.Severity.Word()+" "+a.Code+" "+a.Host))
			if a.Message == "" || a.Remedy == "" || strings.Contains(a.Remedy, "%") {
				t.Errorf("%s: the alert reads %v", c.name, a)
			}
		}
		if got := strings.Join(alerts, ", "); got != c.alerts || cluster.Healthy != c.healthy {
			t.Errorf("%s: healthy %v with %q, want %v with %q", c.name, cluster.Healthy, got, c.healthy, c.alerts)
		}
	}
}
