package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

const reshardStallBar = 2 * time.Second

// reshardSuite forms a new cluster for each round. Nothing is pinned to a core.
func reshardSuite(ctx context.Context, r *rig) error {
	r.rounds, r.flags.Lookup("rounds").DefValue = 1, "1"
	count := r.flags.Int("slots", movedSlots, "how many slots move")
	r.programs = []proc.Program{proc.Shoal, proc.Valkey}
	if err := r.parse(); err != nil {
		return err
	}
	results := r.newTable()
	for range r.rounds {
		for _, program := range r.programs {
			options := clusters.Options{Program: program, Replicas: 1, Args: r.settingsFor(program, []string{"--save", "", "--appendonly", "yes"})}
			run, err := measureReshard(ctx, options, *count)
			if err != nil {
				return fmt.Errorf("resharding %s: %w", program, err)
			}
			results.add("Seconds in all", atMost(1), program, run.took.Seconds())
			results.add("CPU seconds of the nodes", atMost(0), program, run.cpuSeconds)
			results.add("Seconds of TRYAGAIN in the moving slot", atMost(1), program, run.inside.LongestOutage.Seconds())
			results.add("Longest stall in other slots, ms", within(float64(reshardStallBar.Milliseconds())), program, run.outside.LongestWait.Seconds()*1000)
		}
	}
	fmt.Printf("\n`valkey-cli --cluster reshard` moves %d slots with %d strings and a hash of %d fields among 3+3 nodes, with the append-only file on. "+
		"Two clients write new pairs of keys to the middle one of those slots, and two to other slots on both sides.\n\n",
		*count, stringsIn(*count), movedFields)
	return results.print(os.Stdout)
}

func stringsIn(slots int) int { return movedStrings * slots / movedSlots }

// reshardRun is what one round gave. The writers inside use a slot that moves.
type reshardRun struct {
	took            time.Duration
	cpuSeconds      float64
	inside, outside traffic.Felt
}

func measureReshard(ctx context.Context, options clusters.Options, count int) (run reshardRun, err error) {
	c, err := clusters.Start(options)
	if err != nil {
		return run, err
	}
	defer c.Close()
	source, target := c.Nodes[0], c.Nodes[1]
	var commands [][]string
	for _, key := range (move.Move{Last: count - 1}).Keys("key:", stringsIn(count)) { // The tool moves the lowest slots.
		commands = append(commands, []string{"SET", key, strings.Repeat("x", movedValue)})
	}
	hash := move.Move{}.Keys("hash", 1)[0]
	if err := fillHash(source, hash, options.Replicas, commands); err != nil {
		return run, err
	}
	inside := traffic.StartPairs(c.Addrs(), proc.Patience, move.Move{First: count / 2, Last: count / 2}.Keys("tag", 2)...)
	defer inside.Stop()
	outside := traffic.StartPairs(c.Addrs(), proc.Patience, move.Move{First: count, Last: count + 100}.Keys("tag", 1)[0], clusters.Tags[1])
	defer outside.Stop()

	before, err := meanCPU(c.Nodes)
	if err != nil {
		return run, err
	}
	began := time.Now()
	if out, err := exec.CommandContext(ctx, "valkey-cli", "--cluster-yes", "--cluster", "reshard", source.Addr(),
		"--cluster-from", source.ID, "--cluster-to", target.ID, "--cluster-slots", strconv.Itoa(count)).CombinedOutput(); err != nil {
		return run, fmt.Errorf("%w: %s", err, out[max(0, len(out)-1000):])
	}
	run.took = time.Since(began)
	after, err := meanCPU(c.Nodes)
	if err != nil {
		return run, err
	}
	run.cpuSeconds = (after - before) * float64(len(c.Nodes))
	time.Sleep(afterMove)
	if run.inside, err = inside.Finish(); err != nil {
		return run, err
	}
	if run.outside, err = outside.Finish(); err != nil {
		return run, err
	}
	if lost := run.inside.Lost + run.outside.Lost; lost > 0 || run.outside.Errors > 0 {
		return run, fmt.Errorf("%d writes were lost, and those to other slots met %d errors: %s", lost, run.outside.Errors, run.outside.FirstError)
	}
	return run, expectCount(target, movedFields, movedFields, "HLEN", hash)
}
