package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"

	"shoal/e2e/internal/proc"
)

var loopsResult = regexp.MustCompile(`(?m)^BenchmarkLoops/(\w+)/(\w+)\S*\s+\d+\s+([\d.]+) ns/op`)

// loopsSuite prints BenchmarkLoops of internal/engine. Two cores cannot hold two
// loops and a load generator, so it runs in one process, without sockets.
func loopsSuite(ctx context.Context, r *rig) error {
	requests := r.flags.Int("requests", 2_000_000, "requests in a run")
	if err := r.parse(); err != nil {
		return err
	}
	root, err := proc.Root()
	if err != nil {
		return err
	}
	run := exec.CommandContext(ctx, "go", "test", "./internal/engine", "-run", "^$", "-bench", "^BenchmarkLoops$",
		"-benchtime", fmt.Sprint(*requests, "x"), "-count", strconv.Itoa(r.rounds))
	run.Dir = root
	out, err := run.CombinedOutput()
	if err != nil {
		return fmt.Errorf("go test: %w: %s", err, out)
	}
	speeds := map[[2]string][]float64{}
	for _, result := range loopsResult.FindAllStringSubmatch(string(out), -1) {
		nanos, _ := strconv.ParseFloat(result[3], 64) // the pattern has checked it
		speeds[[2]string(result[1:3])] = append(speeds[[2]string(result[1:3])], 1e9/nanos)
	}
	lines := [][]string{{"", "one loop", "two loops", "to one", "bar", ""}, {"---", "---", "---", "---", "---", "---"}}
	for _, row := range []struct {
		name, benchmark string
		bar             bar
	}{
		{"GET", "GET", atLeast(1.8)},
		{"SET", "SET", atLeast(1.8)},
		{"SET, with the log", "LoggedSET", atLeast(1.8)},
	} {
		one, two := speeds[[2]string{row.benchmark, "one"}], speeds[[2]string{row.benchmark, "two"}]
		if len(one) == 0 || len(two) == 0 {
			return fmt.Errorf("go test has not measured %s: %s", row.benchmark, out)
		}
		cells := []string{row.name, formatFigure(median(one)), formatFigure(median(two))}
		lines = append(lines, append(cells, row.bar.judge(median(two), []float64{median(one)})...))
	}
	fmt.Printf("\nRequests a second, parsed and run in one process: 2M keys, %d-byte values, median of %d.\n\n", valueBytes, r.rounds)
	return printAligned(os.Stdout, lines)
}
