package console

import (
	"strings"

	"charm.land/bubbles/v2/key"

	"github.com/howdah-project/howdah/tui/widget"
)

// keymap declares every key once. The hint line and the help are built from it.
type keymap struct {
	screens, next, up, down, pageUp, pageDown, top, bottom key.Binding
	expand, start, stop, restart                           key.Binding
	sample, help, quit                                     key.Binding
	yes, no, toggle, choose                                key.Binding
}

func newKeymap() keymap {
	bind := func(label, does string, keys ...string) key.Binding {
		return key.NewBinding(key.WithKeys(keys...), key.WithHelp(label, does))
	}
	return keymap{
		screens:  bind("1-6", "screens", "1", "2", "3", "4", "5", "6"),
		next:     bind("tab", "next screen", "tab"),
		up:       bind("↑ k", "up", "up", "k"),
		down:     bind("↓ j", "down", "down", "j"),
		pageUp:   bind("pgup", "ten up", "pgup"),
		pageDown: bind("pgdn", "ten down", "pgdown"),
		top:      bind("g", "first", "g", "home"),
		bottom:   bind("G", "last", "G", "end"),
		expand:   bind("enter", "instances", "enter"),
		start:    bind("s", "start", "s"),
		stop:     bind("x", "stop", "x"),
		restart:  bind("r", "restart", "r"),
		sample:   bind("w", "run a sample job", "w"),
		help:     bind("?", "help", "?"),
		quit:     bind("q", "quit", "q", "ctrl+c"),
		yes:      bind("y", "yes", "y"),
		no:       bind("esc", "cancel", "esc", "n", "q"),
		toggle:   bind("← →", "choose", "left", "right", "tab", "h", "l"),
		choose:   bind("enter", "accept", "enter"),
	}
}

func hintLine(bindings []key.Binding) string {
	hints := make([]string, len(bindings))
	for i, b := range bindings {
		hints[i] = widget.Accent.Paint(b.Help().Key) + " " + b.Help().Desc
	}
	return strings.Join(hints, "  ")
}

func (k keymap) helpLines() []string {
	columns := [][]key.Binding{
		{k.screens, k.next, k.sample, k.help, k.quit},
		{k.up, k.down, k.pageUp, k.pageDown, k.top, k.bottom},
		{k.expand, k.start, k.stop, k.restart},
	}
	lines := make([]string, 7)
	for c, title := range []string{"Everywhere", "In lists", "In Services"} {
		width := []int{26, 18, 16}[c]
		lines[0] += widget.Fit(widget.Strong.Paint(title), width)
		for i := range lines[1:] {
			var cell string
			if i < len(columns[c]) {
				help := columns[c][i].Help()
				cell = widget.Accent.Paint(widget.Fit(help.Key, 6)) + help.Desc
			}
			lines[i+1] += widget.Fit(cell, width)
		}
	}
	return lines
}
