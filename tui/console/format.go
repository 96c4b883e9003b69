package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/tui/widget"
)

// span is a duration in at most six characters.
func span(d time.Duration) string {
	switch d = max(d, 0); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < 24*time.Hour:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

func size(n uint64) string { return humanize.IBytes(n) }

func count(n uint64) string { return humanize.Comma(int64(n)) }

func share[N uint32 | uint64](part, whole N) float64 { return float64(part) / float64(max(whole, 1)) }

// barWidth shares out what a line has beyond its fixed text among some bars.
func barWidth(width, fixed, bars int) int { return min(max((width-fixed)/bars, 4), 30) }

func percentGauge(fraction float64, width int) string {
	return widget.Gauge(fraction, width) + fmt.Sprintf(" %3.0f%%", 100*fraction)
}

// keysOf returns the key of each item.
func keysOf[T any](items []T, key func(T) string) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = key(item)
	}
	return keys
}

func liveness(l api.Liveness) string {
	switch l {
	case api.Liveness_LIVENESS_UP:
		return widget.Good.Paint("● up")
	case api.Liveness_LIVENESS_SILENT:
		return widget.Warn.Paint("◌ silent")
	}
	return widget.Bad.Paint("✖ dead")
}

func countUp(s *api.Status) (n int) {
	for _, h := range s.Hosts {
		if h.Liveness == api.Liveness_LIVENESS_UP {
			n++
		}
	}
	return n
}

func severityTone(a *api.Alert) widget.Tone {
	if a.Severity == api.Severity_SEVERITY_CRITICAL {
		return widget.Bad
	}
	return widget.Warn
}

// condition is how an instance of a role is shown.
type condition struct {
	mark, word string
	tone       widget.Tone
}

func conditionOf(host *api.HostStatus, role *api.RoleStatus) condition {
	switch {
	case host.Liveness != api.Liveness_LIVENESS_UP:
		return condition{"?", "unknown", widget.Warn}
	case role.Ready():
		return condition{"●", "running", widget.Good}
	case role.State == api.RoleState_ROLE_STATE_STOPPED:
		return condition{"○", "stopped", widget.Dim}
	case role.State == api.RoleState_ROLE_STATE_FAILED:
		return condition{"✖", "failed", widget.Bad}
	case role.State == api.RoleState_ROLE_STATE_RUNNING:
		return condition{"◐", "waiting", widget.Warn}
	}
	return condition{"◐", "starting", widget.Warn}
}

func (c condition) String() string { return c.tone.Paint(c.mark + " " + c.word) }

// tally sums up the instances of some roles: a mark for each if they are few,
// and how many run.
func tally(s *api.Status, roles ...string) (marks, running string) {
	var all []string
	up, tone := 0, widget.Good
	for _, name := range roles {
		for _, host := range s.Hosts {
			role := host.Role(name)
			if role == nil {
				continue
			}
			c := conditionOf(host, role)
			if len(all) <= 12 {
				all = append(all, c.tone.Paint(c.mark))
			} else {
				all = append(all, "")
			}
			if c.tone == widget.Good {
				up++
			} else if tone != widget.Bad {
				tone = max(c.tone, widget.Warn)
			}
		}
	}
	if len(all) <= 12 {
		marks = strings.Join(all, " ")
	}
	return marks, tone.Paint(fmt.Sprintf("%d/%d running", up, len(all)))
}

// notRunning stands in for a service's report.
func notRunning(service, master string) []string {
	return []string{"", widget.Warn.Paint("  No " + master + " answers, so there is nothing to show of " + service + "."), "  Screen 3 shows why, and starts it."}
}
