package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"shoal/e2e/internal/proc"
)

// bar is what Shoal's figure must be, as a multiple of the better peer's. With a
// ratio of 0 it only says which way is better.
type bar struct {
	ratio         float64
	lowerIsBetter bool
	// absolute means that the figure is a ratio itself, and is held to the bar without a peer.
	absolute bool
	// ceiling, if set, bounds the figure in its own unit, in place of the ratio.
	ceiling float64
}

func atLeast(ratio float64) bar { return bar{ratio: ratio} }
func atMost(ratio float64) bar  { return bar{ratio: ratio, lowerIsBetter: true} }

func within(ceiling float64) bar { return bar{ceiling: ceiling, lowerIsBetter: true} }

// judge returns the cells for the ratio, the bar and the verdict.
func (b bar) judge(shoal float64, peers []float64) []string {
	best, sign := slices.Max(peers), "≥"
	met := shoal >= b.ratio*best
	if b.lowerIsBetter {
		best, sign = slices.Min(peers), "≤"
		met = shoal <= b.ratio*best
	}
	ratio := fmt.Sprintf("%.2f×", shoal/best)
	wanted := fmt.Sprintf("%s %.2f×", sign, b.ratio)
	if b.ceiling != 0 {
		met, wanted = shoal <= b.ceiling, "≤ "+formatFigure(b.ceiling)
	} else if b.ratio == 0 {
		return []string{ratio, "", ""}
	}
	if b.absolute {
		ratio = ""
	}
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	return []string{ratio, wanted, verdict}
}

// table collects samples, and prints their medians as Markdown.
type table struct {
	programs []proc.Program
	rows     []*row
}

type row struct {
	name    string
	bar     bar
	samples map[proc.Program][]float64
}

func (r *rig) newTable() *table { return &table{programs: r.programs} }

// add records one sample. Rows are printed in the order of their first samples.
func (t *table) add(name string, b bar, program proc.Program, sample float64) {
	at := slices.IndexFunc(t.rows, func(r *row) bool { return r.name == name })
	if at < 0 {
		at, t.rows = len(t.rows), append(t.rows, &row{name, b, map[proc.Program][]float64{}})
	}
	t.rows[at].samples[program] = append(t.rows[at].samples[program], sample)
}

func (t *table) print(out io.Writer) error {
	header := []string{""}
	for _, program := range t.programs {
		header = append(header, string(program))
	}
	header = append(header, "to better peer", "bar", "", "range")
	lines := [][]string{header, slices.Repeat([]string{"---"}, len(header))}
	for _, row := range t.rows {
		lines = append(lines, append(row.cells(t.programs), row.spread()))
	}
	return printAligned(out, lines)
}

// printAligned prints the lines of a Markdown table.
func printAligned(out io.Writer, lines [][]string) error {
	aligned := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, cells := range lines {
		fmt.Fprintf(aligned, "| %s\t|\n", strings.Join(cells, "\t| "))
	}
	return aligned.Flush()
}

func (r *row) cells(programs []proc.Program) []string {
	cells := []string{r.name}
	var peers []float64
	for _, program := range programs {
		if len(r.samples[program]) == 0 {
			cells = append(cells, "")
			continue
		}
		figure := median(r.samples[program])
		cells = append(cells, formatFigure(figure))
		if program != proc.Shoal {
			peers = append(peers, figure)
		}
	}
	if r.bar.absolute {
		peers = []float64{1}
	}
	if len(peers) == 0 || len(r.samples[proc.Shoal]) == 0 {
		return append(cells, "", "", "")
	}
	return append(cells, r.bar.judge(median(r.samples[proc.Shoal]), peers)...)
}

// ratio returns Shoal's median over that of the better peer, or 0 if one is missing.
func (r *row) ratio() float64 { return r.ratioOf(median) }

func (r *row) ratioOf(figure func([]float64) float64) float64 {
	var peers []float64
	for program, samples := range r.samples {
		if program != proc.Shoal {
			peers = append(peers, figure(samples))
		}
	}
	switch {
	case len(peers) == 0 || len(r.samples[proc.Shoal]) == 0:
		return 0
	case r.bar.lowerIsBetter:
		return figure(r.samples[proc.Shoal]) / slices.Min(peers)
	}
	return figure(r.samples[proc.Shoal]) / slices.Max(peers)
}

// spread returns the lowest and the highest ratio of a single round, if there were several.
func (r *row) spread() string {
	var ratios []float64
	for round := range r.samples[proc.Shoal] {
		ratios = append(ratios, r.ratioOf(func(samples []float64) float64 { return samples[min(round, len(samples)-1)] }))
	}
	if len(ratios) < 2 || r.bar.absolute || r.ratio() == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f× to %.2f×", slices.Min(ratios), slices.Max(ratios))
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func formatFigure(figure float64) string {
	switch {
	case figure >= 10_000:
		return fmt.Sprintf("%.0fk", figure/1000)
	case figure >= 100:
		return fmt.Sprintf("%.0f", figure)
	default:
		return strconv.FormatFloat(figure, 'g', 3, 64)
	}
}
