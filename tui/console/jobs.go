package console

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/tui/widget"
)

// jobs shows each job's progress, and what the chosen one waits for or failed of.
type jobs struct{}

func (jobs) title() string { return "Jobs" }

func (jobs) items(s *api.Status) []string {
	return keysOf(s.GetCompute().GetJobs(), (*api.JobReport).GetId)
}

func (jobs) view(s *api.Status, chosen, width, height int) []string {
	if s.Compute == nil {
		return notRunning(api.Compute, "ResourceManager")
	}
	var detail []string
	if chosen >= 0 {
		job := s.Compute.Jobs[chosen]
		detail = []string{"", widget.Heading(plain.Line(job.Id), width),
			plain.Line(fmt.Sprintf("  %s by %s in queue %s, %s", job.Type, job.User, job.Queue, english.Plural(int(job.Containers), "container", "")))}
		diagnostics := strings.ReplaceAll(plain.Text(job.Diagnostics), "\t", " ")
		for _, line := range paintAll(jobTone(job), widget.Wrap(diagnostics, width-2), 6) {
			detail = append(detail, "  "+line)
		}
	}
	return append(jobTable(s, chosen, width, max(height-len(detail), height/2)), detail...)
}

func jobTone(job *api.JobReport) widget.Tone {
	switch job.State {
	case api.JobState_JOB_STATE_RUNNING:
		return widget.Accent
	case api.JobState_JOB_STATE_SUCCEEDED:
		return widget.Good
	case api.JobState_JOB_STATE_FAILED:
		return widget.Bad
	}
	return widget.Warn
}

func jobTable(s *api.Status, chosen, width, height int) []string {
	list := s.Compute.GetJobs()
	if len(list) == 0 {
		return []string{widget.Dim.Paint("  None yet.") + " Press " + widget.Accent.Paint("w") + " to run wordcount on a sample text."}
	}
	columns := []widget.Column{
		{Title: "JOB", Right: true}, {Title: "NAME", Max: max(width/5, 8)}, {Title: "STATE"}, {Title: "MAP"}, {Title: "REDUCE"},
		{Title: "TIME", Right: true}, {Title: "USER", Max: 12, Optional: true},
	}
	bar := min(barWidth(width, 62, 2), 20)
	return widget.Table(columns, len(list), chosen, func(i int) []string {
		job := list[i]
		tone, end := jobTone(job), s.Time
		if job.Finished != nil {
			end = job.Finished
		}
		phase := func(p *api.PhaseProgress) string {
			return widget.Bar(p.GetProgress(), bar, tone) + fmt.Sprintf(" %d/%d", p.GetDone(), p.GetTasks())
		}
		maps, reduces := phase(job.Map), phase(job.Reduce)
		if job.Map == nil { // not MapReduce, or not yet split into tasks
			maps, reduces = widget.Bar(job.Progress, bar, tone)+fmt.Sprintf(" %.0f%%", 100*job.Progress), ""
		}
		id := job.Id
		if width < 120 && len(id) > 8 { // the number alone starts again under each leader
			id = "…" + id[len(id)-8:]
		}
		return []string{plain.Line(id), plain.Line(job.Name), tone.Paint(job.State.Word()), maps, reduces,
			span(end.AsTime().Sub(job.Submitted.AsTime())), plain.Line(job.User)}
	}, width, height)
}
