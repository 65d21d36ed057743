package consensus

import (
	"math"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"shoal/internal/topology"
)

// distort returns a number near n, or at an edge.
func (w *world) distort(n uint64) uint64 {
	return []uint64{0, 1, n - 2, n - 1, n, n, n + 1, n + 2, n + 1000, maxCount, math.MaxUint64}[w.rng.IntN(11)]
}

func (w *world) garble(m *pb.Message) {
	number := func(field **uint64) {
		if *field == nil {
			*field = new(uint64)
		}
		*field = new(w.distort(**field))
	}
	switch fields := []**uint64{&m.From, &m.Term, &m.LogTerm, &m.Index, &m.Commit, &m.RejectHint}; w.rng.IntN(8) {
	case 0, 1:
		m.Type = pb.MessageType(w.rng.IntN(len(pb.MessageType_name) + 1)).Enum()
	case 2:
		m.Reject, m.Context = new(!m.GetReject()), make([]byte, w.rng.IntN(3))
	case 3:
		m.Entries = append(m.Entries, &pb.Entry{Index: new(w.distort(m.GetIndex() + 1)), Term: new(w.distort(m.GetTerm())), Type: pb.EntryType(w.rng.IntN(3)).Enum()})
	case 4:
		other := w.nodes[w.rng.IntN(len(w.nodes))].disk.Snapshot
		other.Index, other.Term = w.distort(other.Index), w.distort(other.Term)
		m.Type = pb.MsgSnap.Enum()
		m.Snapshot, _ = (&raftLog{snapshot: &other}).Snapshot()
		if w.rng.IntN(2) == 0 {
			m.Snapshot.Metadata.ConfState.Learners = m.Snapshot.Metadata.ConfState.Voters
		}
	default:
		number(fields[w.rng.IntN(len(fields))])
	}
}

// A peer that lies can break what the voters promise, but must end no process.
func TestNoMessageOrFileMakesRaftPanic(t *testing.T) {
	garbled := 0
	seeds(t, 150, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 3, 0)
		w.forks = true
		for i := range 600 {
			n := w.nodes[i%3]
			if i%20 == 0 {
				n.core.Propose(w.now, time.Second, topology.DeleteSlots{Slots: span(i, i)})
			}
			if i%100 == 99 || n.core.Err() != nil {
				state := n.disk
				fields := []*uint64{&state.Seat.Term, &state.Seat.Vote, &state.Seat.RaftID, &state.Snapshot.Index, &state.Snapshot.Term}
				field := fields[w.rng.IntN(len(fields))]
				*field = w.distort(*field)
				if core, err := New(Config{Profile: n.profile, NodeTimeout: nodeTimeout, Rand: w.rng}, state, n, w.now); err == nil {
					n.core = core
				}
			}
			for j := range w.wire {
				if m := &w.wire[j].message; m.Raft != nil && w.rng.IntN(8) == 0 {
					decoded := decodeRaft(m.Raft)
					for range 1 + w.rng.IntN(2) {
						w.garble(decoded)
					}
					m.Raft, _ = proto.Marshal(decoded)
					garbled++
				}
			}
			w.advance()
		}
	})
	if garbled < 1000 {
		t.Errorf("only %d messages were garbled", garbled)
	}
}
