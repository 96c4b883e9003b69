package widget

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func TestWidgetsKeepToTheirRoom(t *testing.T) {
	text := Bad.Paint("日本語 e\u0301 👩‍🔬") + " and more"
	columns := []Column{{Title: "A", Max: 5}, {Title: "B", Right: true}, {Optional: true}}
	for width := range 40 {
		height := width % 7
		table := Table(columns, 4, 2, func(int) []string { return []string{text, text, text} }, width, height)
		dialog := Dialog(slices.Repeat([]string{text}, height), []string{"日本", "x"}, width)
		if len(table) > height || len(dialog) != height {
			t.Errorf("%d and %d lines in a height of %d", len(table), len(dialog), height)
		}
		for _, line := range slices.Concat(table, dialog, []string{Fit(text, width), Spread(text, text, width), Heading(text, width), Gauge(0.5, width)}) {
			if ansi.StringWidth(line) != width {
				t.Errorf("%q is not %d wide", line, width)
			}
		}
	}
}

func TestBar(t *testing.T) {
	for fraction, want := range map[float64]int{math.NaN(): 0, -1: 0, 0: 0, 0.001: 1, 0.5: 5, 0.999: 9, 1: 10, math.Inf(1): 10} {
		if got := strings.Count(Bar(fraction, 10, Good), "━"); got != want {
			t.Errorf("%v fills %d of 10, want %d", fraction, got, want)
		}
	}
}

func TestTableShowsTheChosenRowAndDropsOptionalColumns(t *testing.T) {
	asked := 0
	lines := Table([]Column{{Title: "N"}, {Title: "EXTRA", Optional: true}, {Title: "R", Right: true}}, 1000, 500, func(i int) []string {
		asked++
		return []string{strconv.Itoa(i), "extra", "right"}
	}, 18, 5)
	want := []string{"  N        R", "  499  right", "▸ 500  right", "  501  right", "  500–502 of 1000"}
	for i := range lines {
		lines[i] = strings.TrimRight(ansi.Strip(lines[i]), " ")
	}
	if !slices.Equal(lines, want) || asked != 3 {
		t.Errorf("got %q from %d rows", lines, asked)
	}
}

func TestCursor(t *testing.T) {
	var c Cursor
	expect := func(list string, want int) {
		t.Helper()
		if got := c.Index(strings.Fields(list)); got != want {
			t.Errorf("in %q: at %d, want %d", list, got, want)
		}
	}
	expect("a b c", 0)
	c.Move(nil, 1)
	c.Move([]string{"a", "b", "c"}, 9)
	expect("c a b", 0)
	expect("a b d e", 2)
	expect("a", 0)
	expect("", -1)
}
