// Package applying_test follows "Declare the shape" in docs/operations.md.
package applying_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// shape is what a test asks apply for.
type shape struct {
	shards, replicas int
	nodes            []*rig.Node
}

func (s shape) args(flags ...string) []string {
	args := append([]string{"apply", "--shards", strconv.Itoa(s.shards), "--replicas", strconv.Itoa(s.replicas)}, flags...)
	for _, n := range s.nodes {
		args = append(args, n.Addr())
	}
	return args
}

// apply runs the command so many times at once, checks the result and returns what they said.
func (s shape) apply(t *testing.T, runs int) string {
	t.Helper()
	var group errgroup.Group
	said := make([]string, runs)
	for i := range runs {
		cmd := proc.Operator(t, s.args()...)
		group.Go(func() error { return run(cmd, &said[i]) })
	}
	rig.Check(t, group.Wait())
	t.Log(strings.Join(said, "-\n"))
	s.check(t)
	return strings.Join(said, "")
}

func run(cmd *exec.Cmd, said *string) error {
	out, err := cmd.CombinedOutput()
	if *said = string(out); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd.Args[1:], err, out)
	}
	return nil
}

func (s shape) check(t *testing.T) {
	t.Helper()
	view, sizes := s.nodes[0].MustView(t), map[string]int{}
	for _, n := range s.nodes[:s.shards*(1+s.replicas)] {
		if e, member := view[n.ID]; member && e.Master == "" {
			sizes[n.ID]++
		} else if member {
			sizes[e.Master]++
		}
	}
	for master, size := range sizes {
		owned := 0
		for _, text := range view[master].Slots {
			var first, last int
			_, _ = fmt.Sscanf(text+"-"+text, "%d-%d", &first, &last) // a single slot has no dash of its own
			owned += last - first + 1
		}
		if size != 1+s.replicas || !slices.Contains([]int{0, 1}, owned-16384/s.shards) {
			t.Fatalf("a shard has %d nodes and %d slots:\n%s", size, owned, view)
		}
	}
	if len(sizes) != s.shards || len(view) != s.shards*(1+s.replicas) {
		t.Fatalf("want %d shards with %d replicas, got:\n%s", s.shards, s.replicas, view)
	}
}
