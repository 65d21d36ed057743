package operator

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
	"shoal/internal/wire/remote"
)

// cacheJobs is how many jobs at least it takes to fill a master that evicts. It cannot evict a
// job's keys until that has ended, so each job costs it some of its own that are hotter.
const cacheJobs = 16

// jobLimit bounds a job for a target.
func jobLimit(target *status.Facts) int64 {
	if target.Evicts && target.MaxMemory > 0 {
		return min(jobBytes, target.MaxData()/cacheJobs)
	}
	return jobBytes
}

// hasRoom refuses moves that would take a master past maxmemory, and its room on disk, with keys that it may not evict.
func (o *Operator) hasRoom(ctx context.Context, c cluster, moves []plan.Move, bytes *plan.Weights) error {
	infos := map[int]remote.Info{}
	for _, move := range moves {
		for _, shard := range []int{move.From, move.To} {
			if _, known := infos[shard]; !known {
				_, info, err := o.Dialer.Server(ctx, c.Shards[shard].Master.Address)
				if infos[shard] = info; err != nil {
					return err
				}
			}
		}
	}
	gain := make([]int64, len(c.Shards))
	for _, move := range moves {
		gain[move.To] += unevictable(sum(bytes, move.Slots), infos[move.From], infos[move.To])
	}
	for i, shard := range c.Shards {
		facts := shard.Master.Facts
		if gain[i] == 0 || facts.MaxMemory == 0 {
			continue
		}
		if needed := unevictable(facts.Data(), infos[i], infos[i]) + gain[i]; needed > facts.MaxData() {
			return fmt.Errorf("%s would need %d bytes for keys that it may not evict, and has a maxmemory of %d%s: raise it, or add a master first",
				shard.Master.Address, needed, facts.MaxMemory, onDisk(facts))
		}
	}
	return nil
}

func onDisk(facts *status.Facts) string {
	if facts.Tier.MaxSize == 0 {
		return ""
	}
	return fmt.Sprintf(", and room for %d more under tier-max-size", facts.MaxData()-facts.MaxMemory)
}

// unevictable estimates how many of some bytes of one master's keys another's policy would spare.
func unevictable(bytes int64, holder, judge remote.Info) int64 {
	switch policy := judge.Field("maxmemory_policy"); {
	case strings.HasPrefix(policy, "allkeys"):
		return 0
	case strings.HasPrefix(policy, "volatile") && holder.Keys() > 0:
		var expiring float64
		for _, db := range holder.Databases() {
			n, _ := strconv.ParseFloat(holder.Subfield(fmt.Sprint("db", db.ID), "expires"), 64) // absent is none
			expiring += n
		}
		return int64(float64(bytes) * (1 - expiring/float64(holder.Keys())))
	}
	return bytes
}
