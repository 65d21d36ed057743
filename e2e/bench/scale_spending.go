package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	clusters "shoal/e2e/internal/rig"
)

// meanCPU returns the seconds that a node has used so far. They are those of its present
// threads, which the scheduler counts finely enough for a process that idles.
func meanCPU(nodes []*clusters.Node) (seconds float64, err error) {
	for _, n := range nodes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", n.PID())) // the pattern is well formed
		for _, path := range threads {
			nanoseconds, err := numberAfter(path, "")
			if err != nil {
				return 0, err
			}
			seconds += nanoseconds / 1e9 / float64(len(nodes))
		}
	}
	return seconds, nil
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
