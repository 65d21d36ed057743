package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"shoal/e2e/internal/proc"
)

// gauges are the series that must not grow. Each may end higher by its slack, which
// covers the connections and the garbage that come and go.
var gauges = [...]struct {
	title, series string
	unit, slack   float64
}{
	{"Resident MB", "process_resident_memory_bytes", 1e6, 0.1},
	{"MB of live Go heap", "go_memstats_heap_alloc_bytes", 1e6, 0.1},
	{"Goroutines", "go_goroutines", 1, 0.05},
	{"Descriptors", "process_open_fds", 1, 0.05},
}

// footprint holds a value for each of the gauges.
type footprint [len(gauges)]float64

func (f footprint) String() string {
	parts := make([]string, len(f))
	for i, value := range f {
		parts[i] = gauges[i].title + " " + formatFigure(value)
	}
	return strings.Join(parts, ", ")
}

// meanFootprint makes each server collect its garbage, and reads its gauges.
func meanFootprint(ctx context.Context, servers ...*proc.Server) (mean footprint, err error) {
	for _, server := range servers {
		if _, err := fetchPage(ctx, server, "/debug/pprof/heap?gc=1"); err != nil {
			return mean, err
		}
		page, err := fetchPage(ctx, server, "/metrics")
		if err != nil {
			return mean, err
		}
		for i, gauge := range gauges {
			_, rest, _ := strings.Cut(page, "\n"+gauge.series+" ")
			text, _, _ := strings.Cut(rest, "\n")
			value, err := strconv.ParseFloat(text, 64)
			if err != nil {
				return mean, fmt.Errorf("%s of %s: %w", gauge.series, server, err)
			}
			mean[i] += value / gauge.unit / float64(len(servers))
		}
	}
	return mean, nil
}

func fetchPage(ctx context.Context, server *proc.Server, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+server.HTTPAddr()+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s of %s: %s", path, server, response.Status)
	}
	page, err := io.ReadAll(response.Body)
	return string(page), err
}

// printGrowth compares the last fifth of the samples with the second. The first is
// for warming up.
func printGrowth(out io.Writer, samples []footprint) error {
	fifth := len(samples) / 5
	lines := [][]string{{"", "early", "late", "bar", ""}, slices.Repeat([]string{"---"}, 5)}
	for i, gauge := range gauges {
		values := make([]float64, len(samples))
		for j, sample := range samples {
			values[j] = sample[i]
		}
		early, late := median(values[fifth:2*fifth]), median(values[len(values)-fifth:])
		verdict := atMost(1+gauge.slack).judge(late, []float64{early})
		lines = append(lines, []string{gauge.title, formatFigure(early), formatFigure(late), verdict[1], verdict[2]})
	}
	return printAligned(out, lines)
}
