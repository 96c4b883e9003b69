package console

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/tui/widget"
)

// overview puts what is wrong first, then a few lines on each part.
type overview struct{}

func (overview) title() string { return "Overview" }

func (overview) items(*api.Status) []string { return nil }

func (overview) view(s *api.Status, _, width, height int) []string {
	const label = 18
	lines := alertLines(s, width, max(height-14, 4))
	lines = append(lines, widget.Heading("Services", width))
	for _, service := range s.Services {
		line := "  " + widget.Fit(plain.Line(service.Name), label-6)
		for _, role := range service.Roles {
			_, running := tally(s, role)
			line += widget.Fit(widget.Dim.Paint(widget.Fit(plain.Line(role), 16))+running, 32)
		}
		lines = append(lines, line)
	}

	lines = append(lines, "", widget.Heading("Use", width))
	use := func(name string, fraction float64, detail string) {
		lines = append(lines, "  "+widget.Fit(name, label-6)+percentGauge(fraction, barWidth(width, 58, 1))+"  "+detail)
	}
	if r := s.Storage; r != nil {
		use("storage", share(r.UsedBytes, r.UsedBytes+r.RemainingBytes),
			fmt.Sprintf("%s in %s, %s free", size(r.UsedBytes), english.Plural(int(r.Blocks), "block", ""), size(r.RemainingBytes)))
	}
	if s.Compute != nil {
		capacity, allocated := s.Compute.Totals()
		use("memory", share(allocated.MemoryBytes, capacity.MemoryBytes),
			fmt.Sprintf("%s of %s in %s", size(allocated.MemoryBytes), size(capacity.MemoryBytes), english.Plural(s.Compute.Containers(), "container", "")))
		use("cores", share(allocated.Cores, capacity.Cores), fmt.Sprintf("%d of %d", allocated.Cores, capacity.Cores))
	}

	lines = append(lines, "", widget.Heading("Jobs", width))
	if s.Compute == nil {
		return append(lines, widget.Dim.Paint("  Unknown: no ResourceManager answers."))
	}
	return append(lines, jobTable(s, -1, width, height-len(lines))...)
}

func alertLines(s *api.Status, width, room int) []string {
	if len(s.Alerts) == 0 {
		return nil
	}
	lines := []string{widget.Heading("Alerts", width)}
	for i, alert := range s.Alerts {
		if len(lines)+2 > room && i > 0 {
			lines = append(lines, widget.Dim.Paint(fmt.Sprintf("  and %d more: `howdah status` lists them", len(s.Alerts)-i)))
			break
		}
		lines = append(lines, "  "+severityTone(alert).Paint("▲ "+plain.Line(alert.Message)), "    "+plain.Line(alert.Remedy))
	}
	return append(lines, "")
}
