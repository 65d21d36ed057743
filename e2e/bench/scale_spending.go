package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	clusters "shoal/e2e/internal/rig"
)

// spending is what a process has used so far. Its CPU time is that of its present
// threads, which the scheduler counts finely enough for a process that idles.
type spending struct{ cpuSeconds, written float64 }

func meanSpending(nodes []*clusters.Node) (mean spending, err error) {
	for _, n := range nodes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", n.PID())) // the pattern is well formed
		for _, path := range threads {
			nanoseconds, err := numberAfter(path, "")
			if err != nil {
				return mean, err
			}
			mean.cpuSeconds += nanoseconds / 1e9 / float64(len(nodes))
		}
		written, err := numberAfter(fmt.Sprintf("/proc/%d/io", n.PID()), "wchar:")
		if err != nil {
			return mean, err
		}
		mean.written += written / float64(len(nodes))
	}
	return mean, nil
}

// loopbackBytes counts all packets of this network namespace, with their headers.
func loopbackBytes() (float64, error) { return numberAfter("/proc/self/net/dev", " lo:") }

func numberAfter(path, label string) (number float64, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), label)
	if _, err := fmt.Sscan(rest, &number); err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return number, nil
}
