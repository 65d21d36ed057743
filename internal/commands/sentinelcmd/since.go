package sentinelcmd

import (
	"strconv"
	"sync"
	"time"

	"shoal/internal/topology"
)

// condition is something that a sentinel may say of a node. A way to be down is named by the field that gives its age.
type condition string

const (
	subjectivelyDown condition = "s-down-time"
	objectivelyDown  condition = "o-down-time"
	asMaster         condition = "master"
	asReplica        condition = "replica"
)

// flag returns the flag of one of the two ways to be down.
func (c condition) flag() string { return string(c[0]) + "_down" }

type fact struct {
	node topology.NodeID
	condition
}

// facts holds when this node first saw each of those that are true now. It is replaced, never changed.
type facts map[fact]time.Time

// history remembers the facts from one look at the group to the next.
type history struct {
	mu     sync.Mutex
	latest facts
}

func (h *history) note(g group) facts {
	h.mu.Lock()
	defer h.mu.Unlock()
	next, now := facts{}, time.Now()
	for i := range g.Nodes {
		n := &g.Nodes[i]
		master, replica := n.ID == g.shard.Master, n.ID != g.shard.Master && n.Shard == g.shard.ID
		for c, holds := range map[condition]bool{
			asMaster: master, asReplica: replica, objectivelyDown: master && n.Failed,
			subjectivelyDown: g.isDown(n) || master && !g.inTouch || replica && !g.readable(n),
		} {
			if since, known := h.latest[fact{n.ID, c}]; holds && known {
				next[fact{n.ID, c}] = since
			} else if holds {
				next[fact{n.ID, c}] = now
			}
		}
	}
	h.latest = next
	return next
}

// age returns for how many milliseconds a condition has held, or "0".
func (f facts) age(n *topology.Node, c condition) (millis string, holds bool) {
	since, holds := f[fact{n.ID, c}]
	if !holds {
		return "0", false
	}
	return strconv.FormatInt(time.Since(since).Milliseconds(), 10), true
}
