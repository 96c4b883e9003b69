package widget

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Column is as wide as its widest cell in view, up to Max if that is set.
type Column struct {
	Title string
	Max   int
	Right bool
	// Optional columns are dropped, from the right, when the table is too wide.
	Optional bool
}

// Cursor is the chosen item of a list. It follows the item as the list
// changes, and takes its place in the list if the item goes.
type Cursor struct {
	key   string
	index int
}

// Move goes up or down among the items' keys. Until it is first called, the
// cursor stays at the top, whatever arrives there.
func (c *Cursor) Move(keys []string, by int) {
	if len(keys) > 0 {
		c.index = min(max(c.Index(keys)+by, 0), len(keys)-1)
		c.key = keys[c.index]
	}
}

// Index returns the chosen item's position, which is -1 in an empty list.
func (c Cursor) Index(keys []string) int {
	if i := slices.Index(keys, c.key); i >= 0 {
		return i
	}
	return min(c.index, len(keys)-1)
}

// Table draws a heading and as many of n rows as fit, around the chosen one
// (none if it is negative). Only the rows in view are asked for.
func Table(columns []Column, n, chosen int, row func(i int) []string, width, height int) []string {
	room := height - 1
	if n > room {
		room-- // for the count
	}
	room = max(room, 1)
	first := max(min(chosen-room/2, n-room), 0)
	cells := [][]string{make([]string, len(columns))}
	for i, column := range columns {
		cells[0][i] = Dim.Paint(column.Title)
	}
	for i := first; i < min(first+room, n); i++ {
		cells = append(cells, row(i))
	}
	widths := measure(columns, cells, width)
	var lines []string
	for r, row := range cells {
		var line strings.Builder
		if r > 0 && first+r-1 == chosen {
			line.WriteString(Accent.Paint("▸ "))
		} else {
			line.WriteString("  ")
		}
		for i, cell := range row {
			if columns[i].Right {
				cell = strings.Repeat(" ", max(0, widths[i]-ansi.StringWidth(cell))) + cell
			}
			if widths[i] > 0 {
				line.WriteString(Fit(cell, widths[i]) + "  ")
			}
		}
		lines = append(lines, Fit(strings.TrimRight(line.String(), " "), width))
	}
	if shown := len(cells) - 1; shown < n {
		lines = append(lines, Fit(Dim.Paint(fmt.Sprintf("  %d–%d of %d", first+1, first+shown, n)), width))
	}
	return lines[:min(len(lines), max(height, 0))]
}

func measure(columns []Column, cells [][]string, width int) []int {
	widths, total := make([]int, len(columns)), 0
	for i, column := range columns {
		for _, row := range cells {
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
		if column.Max > 0 {
			widths[i] = min(widths[i], column.Max)
		}
		total += 2 + widths[i]
	}
	for i, column := range slices.Backward(columns) {
		if total > width && column.Optional {
			total, widths[i] = total-2-widths[i], 0
		}
	}
	return widths
}
