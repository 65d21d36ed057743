package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
	"shoal/internal/operator/progress"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

const (
	// A job is what an interrupt or a failover undoes, and the step in which progress shows.
	jobSlots = 512
	jobBytes = 64 << 20
	// jobAttempts allows for a failover on each side.
	jobAttempts = 4
	jobPoll     = 5 * time.Millisecond
)

func (o *Operator) runMoves(ctx context.Context, c cluster, moves []plan.Move, bytes *plan.Weights, task *progress.Task) error {
	defer task.End()
	for _, move := range moves {
		source, target := &c.Shards[move.From].Master, &c.Shards[move.To].Master
		for _, batch := range plan.Batches(move.Slots, bytes, jobSlots, jobLimit(target.Facts)) {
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

// is tells the job from those that other commands have opened on its source.
func (j *job) is(entry remote.Reply) bool {
	ranges := strings.Join(strings.Fields(entry.Field("slot_ranges").Text()), ",")
	set, err := parseSlots(ranges)
	return err == nil && slices.Equal(set, j.slots) && entry.Field("target_node").Text() == j.target.ID
}

// finish runs a job, and runs it again if it fails, between whichever nodes then
// lead the two shards. An application may flush a cache often, and each flush ends a job,
// so that is borne until the timeout.
func (o *Operator) finish(ctx context.Context, c cluster, j *job) error {
	for attempt, deadline := 1, time.Now().Add(o.Timeout); ; attempt++ {
		failure := o.run(ctx, j)
		if failure == nil || ctx.Err() != nil || errors.Is(failure, errCancelled) {
			return failure
		}
		if err := pulse.Sleep(ctx, time.Duration(min(attempt, jobAttempts))*100*time.Millisecond); err != nil {
			return err
		}
		now, err := o.await(ctx, c, j.findMasters)
		if err != nil {
			return err
		}
		if shard, _ := now.find(j.target.ID); len(j.slots.Minus(now.Shards[shard].Slots)) == 0 {
			return nil // only the news of the success was lost
		}
		if flushed := strings.Contains(failure.Error(), "was flushed"); attempt >= jobAttempts && (!flushed || time.Now().After(deadline)) {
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
			if _, old := earlier[name]; !old && j.is(entry) {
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
		if err := pulse.Sleep(ctx, jobPoll); err != nil {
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
