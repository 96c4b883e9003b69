package fsshell

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// size writes a number plainly, or with -h as Hadoop's TraditionalBinaryPrefix does.
func (v *invocation) size(n int64) string {
	if v.has("h") {
		return humanSize(n)
	}
	return strconv.FormatInt(n, 10)
}

func humanSize(n int64) string {
	if n < 0 && n != math.MinInt64 {
		return "-" + humanSize(-n)
	}
	if n < 1024 {
		return strconv.FormatInt(n, 10)
	}
	const prefixes = "KMGTPE"
	for i := 0; ; i++ {
		unit := int64(1024) << (10 * i)
		tenths := math.Round(float64(n) / float64(unit) * 10)
		switch {
		case tenths >= 10240:
		case n%unit == 0:
			return fmt.Sprintf("%d %c", n/unit, prefixes[i])
		default:
			return fmt.Sprintf("%.1f %c", tenths/10, prefixes[i])
		}
	}
}

// printTable sets columns two spaces apart. The first is flush left, and the
// others too unless right is set.
func printTable(w io.Writer, rows [][]string, right bool) {
	if len(rows) == 0 {
		return
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			if right && i > 0 {
				row[i] = fmt.Sprintf("%*s", widths[i], cell)
			} else if i < len(row)-1 {
				row[i] = fmt.Sprintf("%-*s", widths[i], cell)
			}
		}
		fmt.Fprintln(w, strings.Join(row, "  "))
	}
}

// A jsonArray writes its elements as they come, one to a line.
type jsonArray[T any] struct {
	w     io.Writer
	begun bool
}

func (a *jsonArray[T]) add(element T) error {
	text, err := json.Marshal(element)
	if err != nil {
		return err
	}
	separator := ",\n"
	if !a.begun {
		separator, a.begun = "[\n", true
	}
	_, err = fmt.Fprintf(a.w, "%s  %s", separator, text)
	return err
}

func (a *jsonArray[T]) end() {
	if a.begun {
		fmt.Fprintln(a.w, "\n]")
	} else {
		fmt.Fprintln(a.w, "[]")
	}
}
