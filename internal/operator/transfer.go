package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/internal/operator/plan"
	"shoal/internal/progress"
	"shoal/internal/remote"
	"shoal/internal/status"
	"shoal/internal/topology"
	"shoal/slots"
)

const (
	// A job is what an interrupt or a failover undoes, and the step in which progress shows.
	jobSlots = 512
	jobBytes = 64 << 20
	// jobAttempts allows for a failover on each side.
	jobAttempts = 4
	jobPoll     = 5 * time.Millisecond
)

// quiet waits out the jobs that are open, such as one that a killed run left.
func (o *Operator) quiet(ctx context.Context, c cluster) (cluster, error) {
	if err := c.needsMajority(); err != nil || len(c.Moves) == 0 {
		return c, err
	}
	for _, move := range c.Moves {
		if move.Kind == status.KeyByKey {
			return c, fmt.Errorf("slot %s is being moved key by key: let that end, or run redis-cli --cluster fix %s", spell(move.Slots), c.seed)
		}
	}
	o.say("wait for the open move of slots %s to end", spell(c.Moves[0].Slots))
	if o.DryRun {
		return c, nil
	}
	return o.await(ctx, c, noJobs)
}

func noJobs(c cluster) error {
	if slices.ContainsFunc(c.Moves, func(m status.Move) bool { return m.Kind == status.WholeSlots }) {
		return errCopying
	}
	return nil
}

// transfer moves slots until they have the owners of a goal.
func (o *Operator) transfer(ctx context.Context, c cluster, goal *plan.Owners) (cluster, error) {
	moves := c.owners().MovesTo(goal)
	if len(moves) == 0 {
		return c, nil
	}
	var sources []int
	for _, move := range moves {
		for _, shard := range []int{move.From, move.To} {
			if master := &c.Shards[shard].Master; !master.Up() {
				return c, masterDown(master)
			}
		}
		if to := &c.Shards[move.To]; inSync(to) < o.replicasNeeded(ctx, &to.Master) {
			return c, fmt.Errorf("min-replicas-to-write would make %s refuse writes: give it a replica with add-node --replica-of, then run this again",
				to.Master.Address)
		}
		sources = append(sources, move.From)
	}
	slices.Sort(sources)
	load, err := o.measure(ctx, c, slices.Compact(sources))
	if err != nil {
		return c, err
	}
	total := 0
	for _, move := range moves {
		total += len(move.Slots)
		o.say("move %d slots (%s) with %d keys from %s to %s", len(move.Slots), spell(asSet(move.Slots)),
			sum(&load.keys, move.Slots), c.Shards[move.From].Master.Address, c.Shards[move.To].Master.Address)
	}
	if err := c.hasRoom(moves, &load.bytes); err != nil || o.DryRun {
		return c, err
	}
	if err := o.runMoves(ctx, c, moves, &load.bytes, o.Report.Start("Moving", int64(total), "slots")); err != nil {
		return c, err
	}
	return o.await(ctx, c, func(cluster) error { return nil })
}

func masterDown(master *status.Node) error {
	return fmt.Errorf("the master %s is down: bring it back or remove it first", master.Address)
}

// hasRoom refuses moves that would take a master past maxmemory, where it would
// evict keys or refuse writes.
func (c cluster) hasRoom(moves []plan.Move, bytes *plan.Weights) error {
	gain := make([]int64, len(c.Shards))
	for _, move := range moves {
		gain[move.To] += sum(bytes, move.Slots)
	}
	for i, shard := range c.Shards {
		if facts := shard.Master.Facts; gain[i] > 0 && facts.MaxMemory > 0 && facts.Memory+gain[i] > facts.MaxMemory {
			return fmt.Errorf("%s would need %d bytes and has a maxmemory of %d: raise it, or add a master first",
				shard.Master.Address, facts.Memory+gain[i], facts.MaxMemory)
		}
	}
	return nil
}

func (o *Operator) runMoves(ctx context.Context, c cluster, moves []plan.Move, bytes *plan.Weights, task *progress.Task) error {
	defer task.End()
	for _, move := range moves {
		source, target := &c.Shards[move.From].Master, &c.Shards[move.To].Master
		for _, batch := range plan.Batches(move.Slots, bytes, jobSlots, jobBytes) {
			j := job{slots: asSet(batch), source: source, target: target}
			if err := o.finish(ctx, c, &j); err != nil {
				return fmt.Errorf("slots %s did not move from %s to %s: %w", spell(j.slots), j.source.Address, j.target.Address, err)
			}
			source, target = j.source, j.target
			task.Add(int64(len(batch)))
		}
	}
	return nil
}

// job is one whole-slot migration, between two masters.
type job struct {
	slots          topology.SlotSet
	source, target *status.Node
}

// finish runs a job, and runs it again if it fails, between whichever nodes then
// lead the two shards.
func (o *Operator) finish(ctx context.Context, c cluster, j *job) error {
	for attempt := 1; ; attempt++ {
		failure := o.run(ctx, j)
		if failure == nil || ctx.Err() != nil || errors.Is(failure, errCancelled) {
			return failure
		}
		if err := remote.Pause(ctx, time.Duration(attempt)*100*time.Millisecond); err != nil {
			return err
		}
		now, err := o.await(ctx, c, j.findMasters)
		if err != nil {
			return err
		}
		if shard, _ := now.find(j.target.ID); len(j.slots.Minus(now.Shards[shard].Slots)) == 0 {
			return nil // only the news of the success was lost
		}
		if attempt == jobAttempts {
			return failure
		}
	}
}

// findMasters is the condition that both shards are ready for another attempt.
func (j *job) findMasters(c cluster) error {
	for _, side := range []**status.Node{&j.source, &j.target} {
		shard, node := c.find((*side).ID)
		if node == nil {
			return fmt.Errorf("%s has left the cluster", (*side).Address)
		}
		if *side = &c.Shards[shard].Master; !(*side).Up() {
			return fmt.Errorf("%s is down", (*side).Address)
		}
	}
	return noJobs(c)
}

var errCancelled = errors.New("the move was cancelled on the node")

// run starts a job and waits for its end. An interrupt cancels it.
func (o *Operator) run(ctx context.Context, j *job) error {
	source := o.Dialer.Client(j.source.Address)
	earlier, err := o.jobs(ctx, j.source.Address)
	if err != nil {
		return err
	}
	defer func() {
		if ctx.Err() != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), surveyTimeout)
			defer cancel()
			_ = source.Do(ctx, "CLUSTER", "CANCELSLOTMIGRATIONS").Err() // a job that goes on does no harm
		}
	}()
	command := append(withRanges(j.slots, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE"), "NODE", j.target.ID)
	if err := source.Do(ctx, command...).Err(); err != nil {
		return remote.Explain(j.source.Address, err)
	}
	for {
		all, err := o.jobs(ctx, j.source.Address)
		if err != nil {
			return err
		}
		var ours remote.Reply
		for name, entry := range all {
			if _, old := earlier[name]; !old && entry.Field("target_node").Text() == j.target.ID {
				ours = entry
			}
		}
		switch ours.Field("state").Text() {
		case "success":
			return nil
		case "cancelled":
			return errCancelled
		case "failed":
			return errors.New(ours.Field("message").Text())
		case "":
			return fmt.Errorf("%s knows nothing of the move", j.source.Address)
		}
		if err := remote.Pause(ctx, jobPoll); err != nil {
			return err
		}
	}
}

// jobs returns the recent jobs of a node by name.
func (o *Operator) jobs(ctx context.Context, address string) (map[string]remote.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	recent := o.Dialer.Client(address).Do(ctx, "CLUSTER", "GETSLOTMIGRATIONS")
	jobs := map[string]remote.Reply{}
	for _, entry := range remote.ReplyOf(recent).List() {
		jobs[entry.Field("name").Text()] = entry
	}
	return jobs, remote.Explain(address, recent.Err())
}

func withRanges(set topology.SlotSet, command ...any) []any {
	for _, span := range set {
		command = append(command, int(span.First), int(span.Last))
	}
	return command
}

func asSet(sorted []slots.Slot) topology.SlotSet {
	return slots.Ranges(func(slot slots.Slot) bool {
		_, found := slices.BinarySearch(sorted, slot)
		return found
	})
}

// spell names the first few ranges of a set.
func spell(set topology.SlotSet) string {
	const most = 4
	var words []string
	for _, span := range set[:min(most, len(set))] {
		words = append(words, span.String())
	}
	if len(set) > most {
		words = append(words, "...")
	}
	return strings.Join(words, ",")
}
