package console

import (
	"fmt"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/tui/widget"
)

// compute shows what containers take of each node, and the chosen node's containers.
type compute struct{}

func (compute) title() string { return "Compute" }

func (compute) items(s *api.Status) []string {
	return keysOf(s.GetCompute().GetNodes(), (*api.NodeReport).GetHost)
}

func (compute) view(s *api.Status, chosen, width, height int) []string {
	if s.Compute == nil {
		return notRunning(api.Compute, "ResourceManager")
	}
	nodes, bar := s.Compute.Nodes, barWidth(width, 60, 2)
	columns := []widget.Column{{Title: "NODE", Max: 24}, {Title: "STATE"}, {Title: "CONTAINERS", Right: true}, {Title: "MEMORY"}, {Title: "CORES"}}
	lines := widget.Table(columns, len(nodes), chosen, func(i int) []string {
		n := nodes[i]
		return append([]string{plain.Line(n.Host), liveness(n.Liveness), fmt.Sprint(len(n.Containers))}, allocation(n.Allocated, n.Capacity, bar)...)
	}, width, height/2)

	queues := s.Compute.Queues
	columns[0].Title, columns[1].Title, columns[2].Title = "QUEUE", "GUARANTEED", "JOBS"
	lines = append(append(lines, ""), widget.Table(columns, len(queues), -1, func(i int) []string {
		q := queues[i]
		return append([]string{plain.Line(q.Name), size(q.Guaranteed.GetMemoryBytes()), fmt.Sprint(q.Jobs)}, allocation(q.Allocated, q.Limit, bar)...)
	}, width, height/4)...)
	if chosen < 0 {
		return lines
	}

	containers := nodes[chosen].Containers
	lines = append(lines, "", widget.Heading("Containers on "+plain.Line(nodes[chosen].Host), width))
	if len(containers) == 0 {
		return append(lines, widget.Dim.Paint("  None."))
	}
	columns = []widget.Column{{Title: "CONTAINER"}, {Optional: true}, {Title: "MEMORY USED", Right: true}, {Title: "CORES USED", Right: true}}
	return append(lines, widget.Table(columns, len(containers), -1, func(i int) []string {
		c, kind := containers[i], "task"
		if c.Master {
			kind = "master"
		}
		return []string{plain.Line(c.Id), kind, size(c.UsedMemoryBytes) + " / " + size(c.Allocated.GetMemoryBytes()),
			fmt.Sprintf("%.1f / %d", c.UsedCores, c.Allocated.GetCores())}
	}, width, height-len(lines))...)
}

func allocation(taken, of *api.Resources, bar int) []string {
	return []string{
		widget.Bar(share(taken.GetMemoryBytes(), of.GetMemoryBytes()), bar, widget.Accent) + " " + widget.Fit(size(taken.GetMemoryBytes())+" / "+size(of.GetMemoryBytes()), 17),
		widget.Bar(share(taken.GetCores(), of.GetCores()), bar, widget.Accent) + fmt.Sprintf(" %d / %d", taken.GetCores(), of.GetCores()),
	}
}
