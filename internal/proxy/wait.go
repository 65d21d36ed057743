package proxy

import (
	"errors"
	"slices"

	"shoal/internal/proxy/routes"
	"shoal/internal/wire/resp"
)

// shardSet has a bit for each shard of the loop's map. Those that are 64 apart share one.
type shardSet uint64

const everyShard = ^shardSet(0)

func shardBit(index int16) shardSet { return 1 << (uint16(index) % 64) }

// written is where a client's writes have gone, for WAIT and WAITAOF.
type written struct {
	ever, sinceWait shardSet
	// doubtful means that a master of sinceWait has been replaced. The new one cannot say whether it has the writes.
	doubtful bool
}

// noteWritten follows the reply to a write.
func (c *client) noteWritten(r *request) {
	shards := everyShard
	switch {
	case r.traits&publishes != 0:
		return
	case r.traits&(spans|keyless) == 0 && (r.setback == nil || r.setback.tries == 0):
		shards = shardBit(c.loop.routes.Owners[r.slot])
	}
	c.written.ever, c.written.sinceWait = c.written.ever|shards, c.written.sinceWait|shards
}

// compareShards returns whether a shardSet means something else under the next map, and the shards whose masters are gone.
func compareShards(old, next *routes.Map) (differ bool, replaced shardSet) {
	if old == nil {
		return false, 0
	}
	for i, shard := range old.Shards {
		if len(shard.Slots) > 0 && !next.Nodes[shard.Master.Address].Master {
			replaced |= shardBit(int16(i))
		}
	}
	return old.Owners != next.Owners || !slices.Equal(old.Masters(), next.Masters()), replaced
}

// widen follows a map that differs.
func (w *written) widen(replaced shardSet) {
	w.doubtful = w.doubtful || w.sinceWait&replaced != 0
	for _, set := range []*shardSet{&w.ever, &w.sinceWait} {
		if *set != 0 {
			*set = everyShard
		}
	}
}

// wait has the masters that the client has written to wait for copies of their whole logs, and gives the lowest counts.
func (c *client) wait(call call) error {
	m, data := c.loop.routes, call.raw
	if !m.Spans {
		return errors.New(call.spec.Name + " works through the proxy once every node of the cluster is upgraded")
	}
	last := len(call.args) - 1
	if millis, ok := resp.ParseInt(call.args[last]); ok && millis >= 0 && c.sequel != nil { // In a transaction it does not wait.
		data = resp.AppendCommand(nil, append(call.args[:last:last], []byte("1"))...)
	}
	var parts []*request
	for _, slot := range m.Samples() {
		if c.written.ever == 0 || c.written.ever&shardBit(m.Owners[slot]) != 0 {
			parts = append(parts, c.request(data, slot, keyless|patient|blocks))
		}
	}
	if len(parts) == 0 {
		return errNoSlots
	}
	c.gather(func(j *join) {
		if c.written.doubtful {
			c.loop.stats.unknown++
			c.hangUp()
			return
		}
		if j.failure() == nil {
			c.written.sinceWait = 0
		}
		c.merging(fewestCopies, nil)(j)
	}, parts...)
	return nil
}
