package console

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/tui/widget"
)

// storage shows how well blocks are replicated, and what each DataNode holds.
type storage struct{}

func (storage) title() string { return "Storage" }

func (storage) items(s *api.Status) []string {
	return keysOf(s.GetStorage().GetDatanodes(), (*api.DataNodeReport).GetHost)
}

func (storage) view(s *api.Status, chosen, width, height int) []string {
	r := s.Storage
	if r == nil {
		return notRunning(api.Storage, "NameNode")
	}
	figure := func(n uint64, what string, tone widget.Tone) string {
		if n == 0 {
			tone = widget.Normal
		}
		return "  " + tone.Paint(count(n)+" "+what) + " "
	}
	lines := []string{
		widget.Heading("Blocks", width),
		fmt.Sprintf("  %s in %s, replication %d by default", english.Plural(int(r.Blocks), "block", ""), english.Plural(int(r.Files), "file", ""), s.Replication),
		figure(r.UnderReplicated, "under-replicated", widget.Warn) + figure(r.Missing, "missing", widget.Bad) + figure(r.Corrupt, "corrupt", widget.Bad) +
			figure(r.Copying, "copying", widget.Accent) + figure(r.Copied, "copied", widget.Normal),
	}
	if r.SafeMode != "" {
		lines = append(lines, widget.Warn.Paint("  Safe mode: "+plain.Line(r.SafeMode)))
	}
	lines = append(append(lines, ""), replicaBars(r, int(s.Replication), width)...)
	lines = append(lines, "", widget.Heading("DataNodes", width))
	columns := []widget.Column{
		{Title: "HOST", Max: 24}, {Title: "RACK", Max: 16, Optional: true}, {Title: "STATE"}, {Title: "BLOCKS", Right: true},
		{Title: "USED", Right: true}, {Title: "FREE", Right: true}, {Optional: true},
	}
	return append(lines, widget.Table(columns, len(r.Datanodes), chosen, func(i int) []string {
		d := r.Datanodes[i]
		return []string{
			plain.Line(d.Host), plain.Line(d.Rack), liveness(d.Liveness), count(d.Blocks), size(d.UsedBytes), size(d.RemainingBytes),
			percentGauge(share(d.UsedBytes, d.UsedBytes+d.RemainingBytes), barWidth(width, 66, 1)),
		}
	}, width, height-len(lines))...)
}

// replicaBars counts blocks by their live replicas. Those with more than the
// default share the last bar.
func replicaBars(r *api.StorageReport, replication, width int) []string {
	last := min(replication, 5) + 1
	counts := make([]uint64, last+1)
	for replicas, n := range r.BlocksByReplicas {
		counts[min(replicas, last)] += n
	}
	var lines []string
	for replicas, n := range counts {
		label, tone := english.Plural(replicas, "replica", ""), widget.Good
		switch {
		case replicas == last && n == 0:
			continue
		case replicas == last:
			label = fmt.Sprintf("%d or more", last)
		case replicas == 0:
			tone = widget.Bad
		case replicas < replication && r.UnderReplicated > 0:
			tone = widget.Warn
		}
		lines = append(lines, "  "+widget.Fit(label, 12)+widget.Bar(share(n, r.Blocks), min(width-28, 60), tone)+"  "+count(n))
	}
	return lines
}
