package console

import (
	"fmt"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/tui/widget"
)

// hosts shows each host's heartbeat and load, and the chosen one's processes.
type hosts struct{}

func (hosts) title() string { return "Hosts" }

func (hosts) items(s *api.Status) []string { return keysOf(s.GetHosts(), (*api.HostStatus).GetName) }

func (hosts) view(s *api.Status, chosen, width, height int) []string {
	if chosen < 0 {
		return nil
	}
	columns := []widget.Column{
		{Title: "HOST", Max: 24}, {Title: "STATE"}, {Title: "HEARTBEAT", Right: true}, {Title: "CPU"}, {Title: "LOAD", Right: true},
		{Title: "MEMORY"}, {Title: "DISK", Optional: true}, {Title: "RACK", Max: 16, Optional: true},
		{Title: "NETWORK", Optional: true},
	}
	bar := min(barWidth(width, 90, 3)+2, 16)
	detail := hostDetail(s, s.Hosts[chosen], width)
	lines := widget.Table(columns, len(s.Hosts), chosen, func(i int) []string {
		h := s.Hosts[i]
		row := make([]string, len(columns))
		row[0], row[1], row[2], row[7] = plain.Line(h.Name), liveness(h.Liveness), "never", plain.Line(h.Rack)
		if h.HeartbeatAge != nil {
			row[2] = span(h.HeartbeatAge.AsDuration()) + " ago"
		}
		if m := h.Metrics; m != nil && h.Liveness == api.Liveness_LIVENESS_UP {
			var fullest float64
			for _, d := range m.Disks {
				fullest = max(fullest, share(d.UsedBytes, d.SizeBytes))
			}
			copy(row[3:], []string{
				percentGauge(m.CpuPercent/100, bar), fmt.Sprintf("%.1f", m.Load1),
				percentGauge(share(m.MemoryUsedBytes, m.MemoryBytes), bar), percentGauge(fullest, bar),
			})
			row[8] = traffic(m)
		}
		return row
	}, width, max(height-len(detail), height/2))
	return append(lines, detail...)
}

func traffic(m *api.HostMetrics) string {
	return fmt.Sprintf("↓%s/s ↑%s/s", size(uint64(m.GetReceivedBytesPerSecond())), size(uint64(m.GetSentBytesPerSecond())))
}

func hostDetail(s *api.Status, h *api.HostStatus, width int) []string {
	m := h.Metrics
	lines := []string{"", widget.Heading(plain.Line(h.Name), width),
		plain.Line(fmt.Sprintf("  %s  rack %s  %d cores  %s  network %s", h.Address, h.Rack, m.GetCores(), size(m.GetMemoryBytes()), traffic(m))),
		widget.Dim.Paint(plain.Line("  " + h.Dir)), "",
	}
	return append(lines, widget.Table(instanceColumns("ROLE"), len(h.Roles), -1, func(i int) []string {
		return instanceCells(s, h, h.Roles[i], plain.Line(h.Roles[i].Name))
	}, width, len(h.Roles)+1)...)
}
