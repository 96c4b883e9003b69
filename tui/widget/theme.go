// Package widget holds the theme and the parts that Howdah's screens share.
//
// Widgets are functions from values to lines of text. They accept any width,
// zero included, and never return more than they were given. Text from outside
// must pass through plain.Line before it is styled.
package widget

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// Tone is what a piece of text means. Tones use the terminal's own palette, so
// they suit dark and light backgrounds, and none is the only sign of a state.
type Tone int

// The tones.
const (
	Normal Tone = iota
	Dim
	Strong
	Accent
	Good
	Warn
	Bad
)

func (t Tone) style() lipgloss.Style {
	s := lipgloss.NewStyle()
	switch t {
	case Dim:
		return s.Foreground(lipgloss.BrightBlack)
	case Strong:
		return s.Bold(true)
	case Accent:
		return s.Foreground(lipgloss.Cyan)
	case Good:
		return s.Foreground(lipgloss.Green)
	case Warn:
		return s.Foreground(lipgloss.Yellow)
	case Bad:
		return s.Foreground(lipgloss.Red).Bold(true)
	}
	return s
}

// Paint styles one line.
func (t Tone) Paint(text string) string {
	if text == "" {
		return ""
	}
	return t.style().Render(text)
}

// Badge is text on a block of the tone's colour.
func (t Tone) Badge(text string) string {
	return t.style().Bold(true).Reverse(true).Render(" " + text + " ")
}

// Fit cuts or pads a line to a width.
func Fit(line string, width int) string {
	if width <= 0 {
		return ""
	}
	line = ansi.Truncate(line, width, "…")
	return line + strings.Repeat(" ", max(0, width-ansi.StringWidth(line)))
}

// Spread puts one text at each end of a line. The left one gives way.
func Spread(left, right string, width int) string {
	return Fit(Fit(left, width-ansi.StringWidth(right))+right, width)
}

// Wrap breaks text into lines.
func Wrap(text string, width int) []string {
	return strings.Split(ansi.Wrap(text, max(width, 1), ""), "\n")
}

// Heading is a title with a rule after it.
func Heading(title string, width int) string {
	return Fit(Strong.Paint(title)+" "+Dim.Paint(strings.Repeat("─", max(0, width-ansi.StringWidth(title)-1))), width)
}

// Bar is a bar filled to a fraction. Anything above zero shows, and only a
// whole fills it.
func Bar(fraction float64, width int, tone Tone) string {
	width = max(width, 0)
	filled := 0
	if fraction > 0 { // which NaN is not
		filled = min(max(int(min(fraction, 1)*float64(width)), 1), width)
	}
	return tone.Paint(strings.Repeat("━", filled)) + Dim.Paint(strings.Repeat("─", width-filled))
}

// Gauge is a Bar of something that should not run out.
func Gauge(fraction float64, width int) string {
	switch {
	case fraction >= 0.95:
		return Bar(fraction, width, Bad)
	case fraction >= 0.8:
		return Bar(fraction, width, Warn)
	}
	return Bar(fraction, width, Good)
}

// Dialog draws lines in a frame, over the middle of a screen that is dimmed.
func Dialog(screen, lines []string, width int) []string {
	inner := 0
	for _, line := range lines {
		inner = max(inner, ansi.StringWidth(line))
	}
	inner = max(min(inner, width-6), 0)
	edge := strings.Repeat("─", inner+4)
	box := []string{Accent.Paint("╭" + edge + "╮")}
	for _, line := range lines {
		box = append(box, Accent.Paint("│")+"  "+Fit(line, inner)+"  "+Accent.Paint("│"))
	}
	box = append(box, Accent.Paint("╰"+edge+"╯"))
	top, left := max((len(screen)-len(box))/2, 0), max((width-inner-6)/2, 0)
	out := make([]string, len(screen))
	for i, line := range screen {
		line = Fit(ansi.Strip(line), width)
		if out[i] = Dim.Paint(line); i >= top && i < top+len(box) {
			out[i] = Fit(Dim.Paint(Fit(ansi.Truncate(line, left, ""), left))+box[i-top]+Dim.Paint(ansi.TruncateLeft(line, left+inner+6, "")), width)
		}
	}
	return out
}
