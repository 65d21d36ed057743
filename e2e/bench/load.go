package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"shoal/e2e/internal/proc"
)

const (
	connections = 50
	valueBytes  = 64
)

// load is one run of valkey-benchmark.
type load struct {
	// command may hold __rand_int__, which becomes twelve digits below keyspace, and
	// __data__, which becomes a value of valueBytes. Commands with " ; " between them
	// are one request.
	command string
	// text, which may hold blanks, takes the place of the argument __text__.
	text     string
	keyspace int
	// sequential counts through the keyspace, to fill it, instead of drawing at random.
	sequential bool
	requests   int
	pipeline   int // 1 unless set
	// before, if set, is applied ahead of each measurement, and is no part of it.
	before *load
	// options, if set, gives more options of valkey-benchmark, which override the usual ones.
	options func(*proc.Server) []string
}

// apply sends a load from the load generator's core. An error reply fails it.
func (r *rig) apply(ctx context.Context, server *proc.Server, l load) error {
	commands := l.requests * (1 + strings.Count(l.command, " ; ")) // which is what -n counts
	args := []string{
		"-c", r.loadCPU, "valkey-benchmark", "-q", "-h", server.Host, "-p", strconv.Itoa(server.Port),
		"-c", strconv.Itoa(connections), "-d", strconv.Itoa(valueBytes), "-r", strconv.Itoa(max(l.keyspace, 1)),
		"-n", strconv.Itoa(commands), "-P", strconv.Itoa(cmp.Or(l.pipeline, 1)),
	}
	if l.options != nil {
		args = append(args, l.options(server)...)
	}
	if l.sequential {
		args = append(args, "--sequential")
	}
	args = append(append(args, "--"), strings.Fields(l.command)...)
	if i := slices.Index(args, "__text__"); i >= 0 {
		args[i] = l.text
	}
	if out, err := exec.CommandContext(ctx, "taskset", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s on %s: %w: %s", l.command, server, cmp.Or(ctx.Err(), err), out[max(0, len(out)-500):])
	}
	return nil
}

// perCPUSecond applies a load and returns its requests per second of CPU time, summed
// over the server and any others that share its work, such as replicas.
func (r *rig) perCPUSecond(ctx context.Context, l load, server *proc.Server, others ...*proc.Server) (float64, error) {
	if l.before != nil {
		if err := r.apply(ctx, server, *l.before); err != nil {
			return 0, err
		}
	}
	send := func() error {
		if err := r.apply(ctx, server, l); err != nil || !r.saving {
			return err
		}
		return awaitSaves(server)
	}
	return rateOf(l.requests, send, append([]*proc.Server{server}, others...)...)
}

// rateOf returns the requests that send makes, per second of the servers' CPU time.
func rateOf(requests int, send func() error, servers ...*proc.Server) (float64, error) {
	took, err := cpuTimeOf(send, servers...)
	return float64(requests) / took.Seconds(), err
}

// speedRow is a row of requests per CPU-second.
type speedRow struct {
	name string
	bar  bar
	load load
}

// measureSpeeds adds the rows that -rows selects to the table. Each round runs every
// row on every server, and a different server goes first, so that drift in the
// machine's speed falls on all alike.
func (r *rig) measureSpeeds(ctx context.Context, results *table, servers []*proc.Server, rows []speedRow) error {
	for round := range r.rounds {
		for _, row := range rows {
			if !r.rows.MatchString(row.name) {
				continue
			}
			progress := fmt.Sprintf("round %d/%d  %s:", round+1, r.rounds, row.name)
			for turn := range servers {
				server := servers[(round+turn)%len(servers)]
				speed, err := r.perCPUSecond(ctx, row.load, server)
				if err != nil {
					return err
				}
				results.add(row.name, row.bar, server.Program, speed)
				progress += fmt.Sprintf("  %s %.2f µs", server.Program, 1e6/speed)
			}
			log.Print(progress)
		}
	}
	return nil
}
