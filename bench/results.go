package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// The tables.
const (
	sizeTable  = "Start-up and size"
	shellTable = "Files, whole command"
	javaTable  = "Files, through Hadoop's Java client in a warm JVM"
	jobTable   = "Jobs"
)

// cell is a place in the results. A table's first column is Howdah's.
type cell struct{ table, row, column string }

type results struct {
	order  []cell
	units  map[cell]string
	values map[cell][]float64
}

func (r *results) add(at cell, unit string, value float64) {
	if r.values == nil {
		r.units, r.values = map[cell]string{}, map[cell][]float64{}
	}
	r.order, r.units[at], r.values[at] = append(r.order, at), unit, append(r.values[at], value)
}

func (r *results) median(at cell) float64 {
	sorted := slices.Sorted(slices.Values(r.values[at]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// names returns a table's rows or columns, in the order in which they were measured.
func (r *results) names(table string, of func(cell) string) []string {
	var names []string
	for _, at := range r.order {
		if at.table == table && !slices.Contains(names, of(at)) {
			names = append(names, of(at))
		}
	}
	return names
}

// lead returns how many times better the first column is than the best peer, or
// zero if either is missing.
func (r *results) lead(table, row string, columns []string) (lead float64) {
	ours := cell{table, row, columns[0]}
	for _, column := range columns {
		theirs := cell{table, row, column}
		if strings.Contains(column, "Howdah") || r.values[theirs] == nil || r.values[ours] == nil || !strings.Contains(columns[0], "Howdah") {
			continue
		}
		ratio := r.median(theirs) / r.median(ours)
		if strings.HasSuffix(r.units[ours], "/s") {
			ratio = 1 / ratio
		}
		if lead == 0 || ratio < lead {
			lead = ratio
		}
	}
	return lead
}

// rounded keeps three significant digits, and every digit before the point.
func rounded(v float64) string {
	return fmt.Sprintf("%.*f", min(max(2-int(math.Floor(math.Log10(v))), 0), 3), v)
}

func (r *results) print(w io.Writer) {
	for _, table := range []string{sizeTable, shellTable, javaTable, jobTable} {
		columns := r.names(table, func(at cell) string { return at.column })
		if len(columns) == 0 {
			continue
		}
		fmt.Fprintf(w, "\n### %s\n\n| | %s | Lead over the best peer |\n|---|%s\n", table, strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)+1))
		for _, row := range r.names(table, func(at cell) string { return at.row }) {
			texts := make([]string, len(columns)+1)
			for i, column := range columns {
				if at := (cell{table, row, column}); r.values[at] != nil {
					texts[i] = rounded(r.median(at)) + " " + r.units[at]
				}
			}
			if lead := r.lead(table, row, columns); lead > 0 {
				texts[len(columns)] = fmt.Sprintf("%.1f×", lead)
			}
			fmt.Fprintf(w, "| %s | %s |\n", row, strings.Join(texts, " | "))
		}
	}
}
