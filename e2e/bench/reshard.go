package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

const reshardStallBar = 2 * time.Second

// reshardSuite forms a new cluster for each round.
func reshardSuite(ctx context.Context, r *rig) error {
	r.rounds, r.flags.Lookup("rounds").DefValue = 3, "3"
	if err := r.parse(); err != nil {
		return err
	}
	header := []string{"", "Time", "Longest stall", "Client errors", "Lost writes", "bar", ""}
	lines := [][]string{header, slices.Repeat([]string{"---"}, len(header))}
	for _, program := range r.programs {
		var o outcome
		for range r.rounds {
			took, felt, err := measureReshard(ctx, clusters.Options{Program: program, Replicas: 1, Args: r.settingsFor(program, []string{"--save", ""})})
			if err != nil {
				return fmt.Errorf("resharding %s: %w", program, err)
			}
			o.add(took, felt)
		}
		bar := ""
		if program == proc.Shoal {
			bar = fmt.Sprintf("never a stall over %v", reshardStallBar)
		}
		lines = append(lines, o.cells("Key by key, "+string(program), bar, o.LongestWait <= reshardStallBar))
	}
	fmt.Printf("\n`redis-cli --cluster reshard` moves a slot with a hash of %d fields among 3+3 nodes, under two-key writes to other slots on both sides. "+
		"Time and stall are medians of %d, with the worst stall in brackets.\n\n", movedFields, r.rounds)
	return printAligned(os.Stdout, lines)
}

func measureReshard(ctx context.Context, options clusters.Options) (took time.Duration, felt traffic.Felt, err error) {
	c, err := clusters.Start(options)
	if err != nil {
		return 0, felt, err
	}
	defer c.Close()
	source, target := c.Nodes[0], c.Nodes[1]
	hash := move.Move{}.Keys("hash", 1)[0] // The tool moves the lowest slot first.
	if err := fillHash(source, hash, options.Replicas, nil); err != nil {
		return 0, felt, err
	}
	writers := traffic.StartPairs(c.Addrs(), proc.Patience, clusters.Tags[0], clusters.Tags[1])
	defer writers.Stop()
	began := time.Now()
	if out, err := exec.CommandContext(ctx, "redis-cli", "--cluster-yes", "--cluster", "reshard", source.Addr(),
		"--cluster-from", source.ID, "--cluster-to", target.ID, "--cluster-slots", "1").CombinedOutput(); err != nil {
		return 0, felt, fmt.Errorf("%w: %s", err, out)
	}
	took = time.Since(began)
	time.Sleep(afterMove)
	if felt, err = writers.Finish(); err != nil {
		return 0, felt, err
	}
	return took, felt, expectCount(target, movedFields, movedFields, "HLEN", hash)
}
