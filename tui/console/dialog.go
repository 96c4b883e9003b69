package console

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/tui/widget"
)

// dialog asks before an operation. Its target is fixed when it opens.
type dialog struct {
	plan     *api.Operation
	proceeds bool // whether the cursor has been moved off Cancel
}

// operate handles the keys of the Services screen. The manager is asked for the
// steps first, so that the dialog shows what would really happen.
func (m *model) operate(msg tea.KeyPressMsg, list *services, row serviceRow) tea.Cmd {
	var action api.Action
	switch {
	case key.Matches(msg, m.keys.start):
		action = api.Action_ACTION_START
	case key.Matches(msg, m.keys.stop):
		action = api.Action_ACTION_STOP
	case key.Matches(msg, m.keys.restart):
		action = api.Action_ACTION_RESTART
	case key.Matches(msg, m.keys.expand):
		list.toggle(row)
		return nil
	default:
		return nil
	}
	return func() tea.Msg {
		plan, err := m.cluster.Operate(m.ctx, action, row.target, row.host.GetName(), true)
		if err != nil {
			return begun{err: err}
		}
		return &dialog{plan: plan}
	}
}

func (m *model) answer(msg tea.KeyPressMsg) tea.Cmd {
	k, d := m.keys, m.dialog
	switch {
	case key.Matches(msg, k.toggle):
		d.proceeds = !d.proceeds
	case key.Matches(msg, k.yes), key.Matches(msg, k.choose) && d.proceeds:
		m.dialog = nil
		return func() tea.Msg {
			op, err := m.cluster.Operate(m.ctx, d.plan.Action, d.plan.Target, d.plan.Host, false)
			return begun{op, err}
		}
	case key.Matches(msg, k.no, k.choose):
		m.dialog = nil
	}
	return nil
}

func (d *dialog) lines(cluster string, height int) []string {
	const fixed = 8 // the frame, the question, the command, the buttons and the gaps
	room := min(max(height-fixed, 1), 7)
	lines := []string{widget.Strong.Paint(plain.Line(d.plan.Question(cluster))), ""}
	for i, step := range d.plan.Steps {
		if left := len(d.plan.Steps) - i; i == room-1 && left > 1 {
			lines = append(lines, fmt.Sprintf("   … %d steps in all", len(d.plan.Steps)))
			break
		}
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, plain.Line(step.Title())))
	}
	command := fmt.Sprintf("howdah --cluster %s %s %s", cluster, d.plan.Action.Word(), d.plan.Target)
	if d.plan.Host != "" {
		command += " --host " + d.plan.Host
	}
	verb := strings.Fields(d.plan.Question(cluster))[0]
	buttons := widget.Accent.Badge("▸ Cancel") + "     " + verb
	if d.proceeds {
		buttons = "   Cancel   " + widget.Warn.Badge("▸ "+verb)
	}
	return append(lines, "", widget.Dim.Paint("$ "+plain.Line(command)), "", buttons)
}
