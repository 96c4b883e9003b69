package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/client"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show health, hosts, roles, blocks, containers and alerts",
		Long:  "Show health, hosts, roles, blocks, containers and alerts.\nThe exit status is 0 whenever the cluster answered, healthy or not.",
		Args:  cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(a.stdout, describeStatus(status))
			}
			return printStatus(a.stdout, describeStatus(status))
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// statusJSON is the output of `status --json`. Scripts rely on these names.
type statusJSON struct {
	Cluster   string      `json:"cluster"`
	Healthy   bool        `json:"healthy"`
	Hosts     []hostJSON  `json:"hosts"`
	Storage   storageJSON `json:"storage"`
	Compute   computeJSON `json:"compute"`
	Alerts    []alertJSON `json:"alerts"`
	Stopped   []string    `json:"stopped"`
	Operation string      `json:"operation,omitempty"`
}

type hostJSON struct {
	Name         string     `json:"name"`
	Address      string     `json:"address"`
	Rack         string     `json:"rack"`
	State        string     `json:"state"`
	HeartbeatAge *float64   `json:"heartbeat_age_seconds"`
	AgentPID     int32      `json:"agent_pid"`
	Dir          string     `json:"dir"`
	CPUPercent   float64    `json:"cpu_percent"`
	Memory       uint64     `json:"memory_bytes"`
	MemoryUsed   uint64     `json:"memory_used_bytes"`
	Disks        []diskJSON `json:"disks"`
	Received     float64    `json:"received_bytes_per_second"`
	Sent         float64    `json:"sent_bytes_per_second"`
	Roles        []roleJSON `json:"roles"`
}

type diskJSON struct {
	Path string `json:"path"`
	Size uint64 `json:"size_bytes"`
	Used uint64 `json:"used_bytes"`
}

type roleJSON struct {
	Name       string `json:"name"`
	State      string `json:"state"`
	PID        int32  `json:"pid"`
	Leader     bool   `json:"leader"`
	Restarts   uint32 `json:"restarts"`
	LastExit   string `json:"last_exit,omitempty"`
	WaitingFor string `json:"waiting_for,omitempty"`
}

type storageJSON struct {
	Available       bool   `json:"available"`
	Files           uint64 `json:"files"`
	Blocks          uint64 `json:"blocks"`
	UnderReplicated uint64 `json:"under_replicated"`
	Missing         uint64 `json:"missing"`
	Corrupt         uint64 `json:"corrupt"`
	Capacity        uint64 `json:"capacity_bytes"`
	Used            uint64 `json:"used_bytes"`
	Remaining       uint64 `json:"remaining_bytes"`
}

type computeJSON struct {
	Available       bool   `json:"available"`
	Containers      int    `json:"containers"`
	Jobs            uint32 `json:"jobs"`
	Memory          uint64 `json:"memory_bytes"`
	MemoryAllocated uint64 `json:"memory_allocated_bytes"`
	Cores           uint32 `json:"cores"`
	CoresAllocated  uint32 `json:"cores_allocated"`
}

type alertJSON struct {
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Host     string `json:"host,omitempty"`
	Message  string `json:"message"`
	Remedy   string `json:"remedy"`
}

func describeStatus(s *api.Status) statusJSON {
	storage := s.Storage
	capacity, allocated := s.Compute.Totals()
	out := statusJSON{
		Cluster: s.Cluster, Healthy: s.Healthy, Hosts: []hostJSON{}, Alerts: []alertJSON{}, Stopped: append([]string{}, s.Stopped()...),
		Storage: storageJSON{
			Available: storage != nil, Files: storage.GetFiles(), Blocks: storage.GetBlocks(),
			UnderReplicated: storage.GetUnderReplicated(), Missing: storage.GetMissing(), Corrupt: storage.GetCorrupt(),
			Capacity: storage.GetCapacityBytes(), Used: storage.GetUsedBytes(), Remaining: storage.GetRemainingBytes(),
		},
		Compute: computeJSON{
			Available: s.Compute != nil, Containers: s.Compute.Containers(), Jobs: s.Compute.Unfinished(),
			Memory: capacity.MemoryBytes, MemoryAllocated: allocated.MemoryBytes, Cores: capacity.Cores, CoresAllocated: allocated.Cores,
		},
	}
	for _, h := range s.Hosts {
		out.Hosts = append(out.Hosts, describeHost(h))
	}
	for _, alert := range s.Alerts {
		out.Alerts = append(out.Alerts, alertJSON{alert.Code, alert.Severity.Word(), alert.Host, alert.Message, alert.Remedy})
	}
	if op := s.RunningOperation(); op != nil {
		out.Operation = op.Progress()
	}
	return out
}

func describeHost(h *api.HostStatus) hostJSON {
	m := h.Metrics
	host := hostJSON{
		Name: h.Name, Address: h.Address, Rack: h.Rack, State: h.Liveness.Word(), AgentPID: h.AgentPid, Dir: h.Dir,
		CPUPercent: m.GetCpuPercent(), Memory: m.GetMemoryBytes(), MemoryUsed: m.GetMemoryUsedBytes(),
		Received: m.GetReceivedBytesPerSecond(), Sent: m.GetSentBytesPerSecond(), Disks: []diskJSON{}, Roles: []roleJSON{},
	}
	if h.HeartbeatAge != nil {
		host.HeartbeatAge = new(h.HeartbeatAge.AsDuration().Seconds())
	}
	for _, d := range m.GetDisks() {
		host.Disks = append(host.Disks, diskJSON{d.Path, d.SizeBytes, d.UsedBytes})
	}
	for _, r := range h.Roles {
		host.Roles = append(host.Roles, roleJSON{r.Name, r.State.Word(), r.Pid, r.Health.GetLeader(), r.Restarts, r.LastExit.GetReason(), r.Health.GetWaitingFor()})
	}
	return host
}

func printStatus(w io.Writer, s statusJSON) error {
	verdict := "healthy"
	if !s.Healthy {
		verdict = "NOT healthy"
	}
	if len(s.Stopped) > 0 {
		verdict += ", with " + english.WordSeries(s.Stopped, "and") + " stopped"
	}
	say(w, "Cluster %s is %s.\n", s.Cluster, verdict)
	rows := [][]string{{"HOST", "ADDRESS", "STATE", "HEARTBEAT", "CPU", "ROLES (* leads)"}}
	for _, h := range s.Hosts {
		age, roles := "never", []string{}
		if h.HeartbeatAge != nil {
			age = fmt.Sprintf("%.1fs", *h.HeartbeatAge)
		}
		for _, r := range h.Roles {
			if r.Leader {
				r.Name += "*"
			}
			if r.State != api.RoleState_ROLE_STATE_RUNNING.Word() {
				r.Name += "(" + r.State + ")"
			}
			roles = append(roles, r.Name)
		}
		rows = append(rows, []string{h.Name, h.Address, h.State, age, fmt.Sprintf("%.0f%%", h.CPUPercent), strings.Join(roles, " ")})
	}
	err := printTable(w, rows)
	storage, compute := "not running", "not running"
	if st := s.Storage; st.Available {
		storage = fmt.Sprintf("%s, %s (%d under-replicated, %d missing); %s used, %s free",
			english.Plural(int(st.Files), "file", ""), english.Plural(int(st.Blocks), "block", ""),
			st.UnderReplicated, st.Missing, humanize.IBytes(st.Used), humanize.IBytes(st.Remaining))
	}
	if c := s.Compute; c.Available {
		compute = fmt.Sprintf("%s, %s; %s of %s and %d of %d cores allocated",
			english.Plural(int(c.Jobs), "job", ""), english.Plural(c.Containers, "container", ""),
			humanize.IBytes(c.MemoryAllocated), humanize.IBytes(c.Memory), c.CoresAllocated, c.Cores)
	}
	say(w, "\nStorage: %s\nCompute: %s", storage, compute)
	if s.Operation != "" {
		say(w, "Under way: %s", s.Operation)
	}
	for _, alert := range s.Alerts {
		say(w, "\n%s: %s\n  %s", strings.ToUpper(alert.Severity), alert.Message, alert.Remedy)
	}
	return err
}
