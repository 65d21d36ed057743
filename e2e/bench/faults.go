package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/netns"
	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

// downAfter is how long writes may fail before a cluster counts as staying down.
const downAfter = 15 * time.Second

// gapBars holds the longest gap that Shoal may have, by the name of the fault.
var gapBars = map[string]time.Duration{
	"kill":           time.Second,
	"freeze":         2500 * time.Millisecond,
	"cut":            2500 * time.Millisecond,
	"kill-two":       2500 * time.Millisecond,
	"amnesia":        2500 * time.Millisecond,
	"rolling":        250 * time.Millisecond,
	"kill-replica":   time.Second,
	"freeze-replica": time.Second,
	"kill-all":       10 * time.Second,
	"handover":       250 * time.Millisecond,
}

// faultColumn is a server and a choice of victim.
type faultColumn struct {
	title   string
	program proc.Program
	victim  fault.Victim
}

// harm is the worst that the rounds of one cell saw.
type harm struct {
	gap  time.Duration
	lost int
	down bool
}

func (h harm) String() string {
	switch {
	case h.down:
		return "stays down"
	case h.lost > 0:
		return fmt.Sprintf("%.2f s, %d writes lost", h.gap.Seconds(), h.lost)
	}
	return fmt.Sprintf("%.2f s", h.gap.Seconds())
}

// faultsSuite strikes a new cluster for each cell. Nothing is pinned to a core.
func faultsSuite(ctx context.Context, r *rig) error {
	rounds := r.flags.Lookup("rounds")
	r.rounds, rounds.DefValue, rounds.Usage = 1, "1", "runs of each row on each server; the table shows the worst"
	if err := r.parse(); err != nil {
		return err
	}
	var columns []faultColumn
	for _, program := range r.programs {
		// Shoal is built here, since a private network has no module proxy.
		if _, err := program.Path(); err != nil {
			return err
		}
		if program == proc.Shoal {
			columns = append(columns, faultColumn{"shoal", program, fault.Follower}, faultColumn{"shoal, raft leader hit", program, fault.Leader})
		} else {
			columns = append(columns, faultColumn{string(program), program, fault.Anyone})
		}
	}
	noPartitions := netns.Enter()

	header := []string{"Fault"}
	for _, column := range columns {
		header = append(header, column.title)
	}
	header = append(header, "bar", "")
	lines := [][]string{header, slices.Repeat([]string{"---"}, len(header))}
	for _, f := range fault.All {
		if !r.rows.MatchString(f.Name) {
			continue
		}
		if f.Partitions && noPartitions != nil {
			log.Printf("skipping %s: %v", f.Name, noPartitions)
			continue
		}
		cells, err := r.faultRow(ctx, f, columns)
		if err != nil {
			return err
		}
		lines = append(lines, cells)
	}

	fmt.Printf("\nLongest wait for an acknowledgement: 3 masters, 3 replicas, node timeout 2 s, a writer for each master "+
		"that gives up a request after %v; worst of %d. No write was lost unless a cell says so.\n\n", traffic.GiveUp, r.rounds)
	return printAligned(os.Stdout, lines)
}

func (r *rig) faultRow(ctx context.Context, f fault.Fault, columns []faultColumn) ([]string, error) {
	cells, verdict := []string{f.Title}, ""
	for _, column := range columns {
		if f.HitsAll && column.victim == fault.Leader {
			cells = append(cells, "the same run")
			continue
		}
		var worst harm
		for range r.rounds {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			h, err := r.strike(f, column)
			if err != nil {
				return nil, fmt.Errorf("%s on %s: %w", f.Name, column.title, err)
			}
			log.Printf("%s on %s: %s", f.Name, column.title, h)
			worst = harm{max(worst.gap, h.gap), max(worst.lost, h.lost), worst.down || h.down}
		}
		cells = append(cells, worst.String())
		if column.program == proc.Shoal && verdict != "MISSED" {
			verdict = "met"
			if worst.down || worst.lost > 0 || worst.gap > gapBars[f.Name] {
				verdict = "MISSED"
			}
		}
	}
	return append(cells, fmt.Sprintf("%g s", gapBars[f.Name].Seconds()), verdict), nil
}

func (r *rig) strike(f fault.Fault, column faultColumn) (harm, error) {
	c, err := clusters.Start(clusters.Options{
		Program: column.program, Replicas: 1, Args: r.settingsFor(column.program, f.Args), Hosts: f.Partitions,
	})
	if err != nil {
		return harm{}, err
	}
	defer c.Close()
	result, err := f.Run(c, column.victim, downAfter)
	if errors.Is(err, fault.ErrStaysDown) {
		log.Print(err)
		return harm{down: true}, nil
	}
	return harm{gap: result.LongestGap, lost: len(result.Lost)}, err
}

// settingsFor adds -shoal-args to the settings, if the program is Shoal.
func (r *rig) settingsFor(program proc.Program, settings []string) []string {
	if program != proc.Shoal {
		return settings
	}
	return slices.Concat(settings, strings.Fields(r.shoalArgs))
}
