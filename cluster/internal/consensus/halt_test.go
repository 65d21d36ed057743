package consensus

import (
	"strings"
	"testing"

	"shoal/internal/topology"
)

func TestVotersHaltAtAnEntryThatTheyCannotRead(t *testing.T) {
	for want, entry := range map[string]string{
		"perhaps from a newer release": `{"ticket":1,"changes":[{"kind":"future","change":{}}]}`,
		"invalid character":            "\x00damaged",
	} {
		w := newCluster(t, 1, 3, 0)
		leader := w.leader()
		before := leader.topology()
		if err := leader.core.voter.raft.Propose([]byte(entry)); err != nil {
			t.Fatal(err)
		}
		w.until("every voter halts or is left without a majority", func() bool {
			running := 0
			for _, n := range w.nodes {
				if n.core.Err() == nil {
					running++
				}
			}
			return running < 2
		})
		if err := leader.core.Err(); err == nil || !strings.Contains(err.Error(), want) || leader.topology() != before {
			t.Errorf("the leader is at version %d after %d, with %v", leader.topology().Version, before.Version, err)
		}
	}
}

func TestANodeHaltsAtATopologyOfANewerLevel(t *testing.T) {
	w := newCluster(t, 1, 3, 0)
	n := w.nodes[0]
	snapshot, newer := n.disk.Snapshot, *n.topology()
	newer.Version, newer.Level = newer.Version+1, topology.Spoken+1
	snapshot.Topology = &newer
	stranger := w.add("")
	for _, to := range []*node{n, stranger} {
		to.core.Receive(w.now, w.nodes[1].id(), Message{Snapshot: &snapshot})
	}
	if err := n.core.Err(); err == nil || !strings.Contains(err.Error(), "newer release") || stranger.core.Err() != nil {
		t.Errorf("the member has %v, and the stranger %v", err, stranger.core.Err())
	}
}

func TestALogWithAGapIsRefused(t *testing.T) {
	w := newWorld(t, 1, 1)
	state := w.nodes[0].disk
	state.Seat.Log = []Entry{{Index: state.Snapshot.Index + 2, Term: state.Seat.Term}}
	if _, err := New(Config{Rand: w.rng}, state, w.nodes[0], 0); err == nil {
		t.Error("the node started")
	}
}
