package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize/english"

	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/tui/widget"
)

// staleAfter is the age at which a status is marked as old. The manager sends
// two a second.
const staleAfter = 3 * time.Second

func (m *model) View() tea.View {
	view := tea.NewView(strings.Join(m.frame(), "\n"))
	view.AltScreen = true
	return view
}

// frame returns exactly as many lines as the terminal has, none wider than it.
func (m *model) frame() []string {
	width := m.width - 2
	head := []string{m.header(width), m.tabs(), ""}
	foot := append(m.messages(width), m.hints())
	body := make([]string, max(m.height-len(head)-len(foot), 0))
	if status := m.reading.status; status != nil {
		current := m.screens[m.current]
		copy(body, current.view(status, m.cursors[m.current].Index(current.items(status)), width, len(body)))
	}
	if m.dialog != nil {
		body = widget.Dialog(body, m.dialog.lines(m.name, len(body)), width)
	} else if m.helping {
		body = widget.Dialog(body, m.keys.helpLines(), width)
	}
	lines := slices.Concat(head, body, foot)[:m.height]
	for i, line := range lines {
		lines[i] = widget.Fit(" "+widget.Fit(line, width), m.width)
	}
	return lines
}

func (m *model) header(width int) string {
	s, age := m.reading.status, m.now.Sub(m.reading.at)
	verdict := widget.Good.Paint("● healthy")
	switch {
	case s == nil:
		verdict = widget.Warn.Paint("◌ connecting")
	case age > staleAfter:
		verdict = widget.Bad.Paint("◌ no contact: this is " + span(age) + " old")
	case !s.Healthy && len(s.Alerts) == 0:
		verdict = widget.Warn.Paint("◐ not ready")
	case !s.Healthy:
		verdict = widget.Bad.Paint("✖ not healthy")
	}
	var summary string
	if s != nil && age <= staleAfter {
		if stopped := s.Stopped(); len(stopped) > 0 {
			verdict += widget.Warn.Paint("  ○ " + plain.Line(english.WordSeries(stopped, "and")) + " stopped")
		}
		summary = fmt.Sprintf("%d/%d hosts up", countUp(s), len(s.Hosts))
		if n := len(s.Alerts); n > 0 {
			summary = severityTone(s.Alerts[0]).Paint(english.Plural(n, "alert", "")) + "  " + summary
		}
	}
	return widget.Spread(widget.Accent.Badge("howdah")+" "+widget.Strong.Paint(plain.Line(m.name))+"  "+verdict, summary, width)
}

func (m *model) tabs() string {
	var tabs strings.Builder
	for i, s := range m.screens {
		if digit := fmt.Sprint(i + 1); i == m.current {
			tabs.WriteString(widget.Strong.Badge(digit + " " + s.title()))
		} else {
			tabs.WriteString(" " + widget.Accent.Paint(digit) + " " + s.title() + " ")
		}
	}
	return tabs.String()
}

// messages says what is going on, or how the last action ended.
func (m *model) messages(width int) []string {
	n := m.notice
	switch op := m.reading.status.RunningOperation(); {
	case m.reading.err != nil:
		n = notice{"Reconnecting: " + dial.Message(m.reading.err), widget.Bad}
	case n.text != "":
	case op != nil:
		n = notice{"Under way: " + op.Progress(), widget.Warn}
	case m.sampling:
		n = notice{"Running wordcount on a sample text…", widget.Warn}
	}
	return paintAll(n.tone, widget.Wrap(plain.Line(n.text), width), 4)
}

// paintAll paints the first few lines.
func paintAll(tone widget.Tone, lines []string, most int) []string {
	lines = lines[:min(len(lines), most)]
	for i, line := range lines {
		lines[i] = tone.Paint(line)
	}
	return lines
}

func (m *model) hints() string {
	k := m.keys
	if m.dialog != nil {
		return hintLine([]key.Binding{k.yes, k.no, k.toggle, k.choose})
	}
	if _, ok := m.screens[m.current].(*services); ok {
		return hintLine([]key.Binding{k.start, k.stop, k.restart, k.expand, k.screens, k.help, k.quit})
	}
	return hintLine([]key.Binding{k.sample, k.screens, k.help, k.quit})
}
