package standby

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"

	"shoal/internal/operator/feed"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
)

// positionVersion is that of the JSON of a position.
const positionVersion = 1

// position is how far a standby has come. It is the note of its receipt, topology.StandbyKey.
// The zero position is that of one with nothing to build on.
type position struct {
	Version int         `json:"version"`
	Cursor  feed.Cursor `json:"cursor"`
	// Whole means that no key awaits a copy, and no transaction is there in part.
	Whole bool `json:"whole"`
	// Afresh means that it gave up its cursor, and has not been whole since. The feed then cannot tell what the source has lost.
	Afresh bool `json:"afresh,omitempty"`
	// Reached is the last moment, in Unix milliseconds, up to which it had every change.
	Reached int64 `json:"reached"`
	// Nodes are the source's, for when the one that the user names is down.
	Nodes []string `json:"nodes"`
	Seen  history  `json:"seen"`
}

func (p position) String() string {
	p.Version = positionVersion
	text, _ := json.Marshal(p) // It has no type that could fail.
	return string(text)
}

func parsePosition(note string) (p position, err error) {
	if note == "" {
		return p, nil
	}
	if err := json.Unmarshal([]byte(note), &p); err != nil || p.Version != positionVersion {
		return p, fmt.Errorf("the standby's position, %.60q, is not one that this release can read: use the release that wrote it", note)
	}
	return p, nil
}

// history is what shows, when it is read again, whether the standby has lost writes of
// its own meanwhile. Its position would then promise more than it holds.
type history struct {
	// Loss is the epoch of its latest promotion that may have lost some.
	Loss uint64                        `json:"loss"`
	Logs map[topology.ShardID]logPlace `json:"logs"`
}

// logPlace is where a master's log ended, by the start of its replication id.
type logPlace struct {
	ID     string `json:"id"`
	Offset int64  `json:"offset"`
	// previous is the id before.
	previous string
}

// readHistory leaves out the shards whose master does not serve.
func readHistory(ctx context.Context, dialer *remote.Dialer, t *topology.Topology, layout *slotmap.Map) history {
	h := history{Logs: map[topology.ShardID]logPlace{}}
	for _, loss := range t.Losses {
		h.Loss = max(h.Loss, loss.Epoch)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, s := range layout.Shards {
		asking.Go(func() {
			pipe, shard := dialer.Client(s.Master.Address).Pipeline(), t.ShardOf(topology.NodeID(s.Master.ID))
			pipe.DBSize(ctx) // which a node refuses while it loads, or has yet to lead
			reply := pipe.Info(ctx, "replication")
			_, err := pipe.Exec(ctx)
			if info := remote.Info(reply.Val()); err == nil && shard != nil && info.Field("role") == "master" {
				id := func(field string) string { return fmt.Sprintf("%.24s", info.Field(field)) }
				mu.Lock()
				defer mu.Unlock()
				h.Logs[shard.ID] = logPlace{id("master_replid"), info.Int("master_repl_offset"), id("master_replid2")}
			}
		})
	}
	asking.Wait()
	return h
}

// lostBy reports whether a later history shows a loss. A master that has restarted without its data has another log, and a shorter one.
func (h history) lostBy(later history) bool {
	for shard, now := range later.Logs {
		if was, known := h.Logs[shard]; known && now.ID != was.ID && now.previous != was.ID && now.Offset < was.Offset {
			return true
		}
	}
	return later.Loss > h.Loss
}

// then returns a later history, with what only h knows of the shards in a topology.
func (h history) then(later history, t *topology.Topology) history {
	logs := map[topology.ShardID]logPlace{}
	maps.Copy(logs, h.Logs)
	maps.DeleteFunc(logs, func(shard topology.ShardID, _ logPlace) bool { return t.Shard(shard) == nil })
	maps.Copy(logs, later.Logs)
	return history{max(h.Loss, later.Loss), logs}
}
