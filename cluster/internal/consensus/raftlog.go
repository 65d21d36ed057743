package consensus

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"shoal/internal/topology"
)

// keptEntries is how many applied entries stay in memory, to spare a voter that
// is a little behind a whole snapshot.
const keptEntries = 64

// raftLog is raft's view of the State. The snapshot is always the latest.
type raftLog struct {
	*raft.MemoryStorage
	snapshot *Snapshot
}

func newRaftLog(state *State) *raftLog {
	log := &raftLog{raft.NewMemoryStorage(), &state.Snapshot}
	seat := state.Seat
	must(log.ApplySnapshot(&pb.Snapshot{Metadata: state.Snapshot.metadata()}))
	must(log.SetHardState(&pb.HardState{Term: new(seat.Term), Vote: new(seat.Vote), Commit: new(state.Snapshot.Index)}))
	entries := make([]*pb.Entry, len(seat.Log))
	for i, e := range seat.Log {
		entries[i] = &pb.Entry{Index: new(e.Index), Term: new(e.Term), Data: e.Data}
		if e.ConfChange {
			entries[i].Type = pb.EntryConfChange.Enum()
		}
	}
	must(log.Append(entries))
	return log
}

func (s *Snapshot) metadata() *pb.SnapshotMetadata {
	return &pb.SnapshotMetadata{Index: new(s.Index), Term: new(s.Term), ConfState: &pb.ConfState{Voters: raftIDs(s.Topology)}}
}

// Snapshot implements raft.Storage.
func (l *raftLog) Snapshot() (*pb.Snapshot, error) {
	data, err := json.Marshal(l.snapshot)
	return &pb.Snapshot{Data: data, Metadata: l.snapshot.metadata()}, err
}

// trim drops old entries, and returns those that are not applied yet.
func (l *raftLog) trim() []Entry {
	applied := l.snapshot.Index
	if first, _ := l.FirstIndex(); applied > first+2*keptEntries {
		must(l.Compact(applied - keptEntries))
	}
	last, _ := l.LastIndex()
	if last <= applied {
		return nil
	}
	entries, err := l.Entries(applied+1, last+1, noLimit)
	must(err)
	tail := make([]Entry, len(entries))
	for i, e := range entries {
		tail[i] = Entry{e.GetIndex(), e.GetTerm(), e.GetType() == pb.EntryConfChange, e.GetData()}
	}
	return tail
}

const noLimit = 1<<64 - 1

func raftIDs(t *topology.Topology) []uint64 {
	ids := make([]uint64, len(t.Voters))
	for i, voter := range t.Voters {
		ids[i] = voter.RaftID
	}
	return ids
}

// confChange returns the change of raft's configuration that leads from one
// topology's voters towards another's, or nil if they are the same. Raft takes
// one voter at a time.
func confChange(from, to *topology.Topology) *pb.ConfChange {
	before, after := raftIDs(from), raftIDs(to)
	for _, id := range before {
		if !slices.Contains(after, id) {
			return &pb.ConfChange{Type: pb.ConfChangeRemoveNode.Enum(), NodeId: new(id)}
		}
	}
	if len(after) > len(before) {
		return &pb.ConfChange{Type: pb.ConfChangeAddNode.Enum(), NodeId: new(after[len(before)])}
	}
	return nil
}

// movedVotes counts the seats that only one of two topologies has.
func movedVotes(from, to *topology.Topology) int {
	kept := 0
	for _, voter := range from.Voters {
		if slices.Contains(to.Voters, voter) {
			kept++
		}
	}
	return len(from.Voters) + len(to.Voters) - 2*kept
}

// must stops the process on an error that only a bug can cause.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("consensus: %w", err))
	}
}

// raftLogger passes on only raft's errors. The Core logs elections itself.
type raftLogger struct{ log *slog.Logger }

func (raftLogger) Debug(...any)                {}
func (raftLogger) Debugf(string, ...any)       {}
func (raftLogger) Info(...any)                 {}
func (raftLogger) Infof(string, ...any)        {}
func (raftLogger) Warning(...any)              {}
func (raftLogger) Warningf(string, ...any)     {}
func (l raftLogger) Error(v ...any)            { l.log.Error("Raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Errorf(f string, v ...any) { l.Error(fmt.Sprintf(f, v...)) }
func (l raftLogger) Fatal(v ...any)            { l.Panic(v...) }
func (l raftLogger) Fatalf(f string, v ...any) { l.Panicf(f, v...) }
func (raftLogger) Panic(v ...any)              { panic("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Panicf(f string, v ...any) { l.Panic(fmt.Sprintf(f, v...)) }
