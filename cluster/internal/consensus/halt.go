package consensus

import (
	"encoding/json"
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// Err returns why the Core has halted, or nil. A Core that cannot read what its
// cluster has committed halts, since its topology would differ from the others'
// if it went on. It then ignores every input, and saves and sends nothing.
func (c *Core) Err() error { return c.halted }

func (c *Core) halt(err error) { c.halted, c.comparison, c.voter, c.leader = err, nil, nil, nil }

func unreadable(what string, cause error) error {
	return fmt.Errorf("cannot read %s (%w); run the release that the other nodes run, "+
		"or else move the cluster-config-file away and add the node to the cluster as a new one", what, cause)
}

// readEntry returns an entry's proposal and its change of voters, if it has them.
func readEntry(entry *pb.Entry) (p *Proposal, announced *pb.ConfChange, err error) {
	data := entry.GetData()
	if entry.GetType() == pb.EntryConfChange {
		announced = new(pb.ConfChange)
		err = proto.Unmarshal(data, announced)
		data = announced.GetContext()
	}
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &p)
	}
	if err != nil {
		return nil, nil, unreadable(fmt.Sprintf("entry %d of the voters' log", entry.GetIndex()), err)
	}
	return p, announced, nil
}

func readSnapshot(data []byte) (s Snapshot, err error) {
	if err = json.Unmarshal(data, &s); err == nil {
		err = s.validate()
	}
	if err != nil {
		return s, unreadable("the leader's topology", err)
	}
	return s, nil
}

func isEntry(term, index uint64) bool { return min(term, index) > 0 && max(term, index) <= maxCount }

// validate checks a snapshot that was read from a file or from another node.
func (s *Snapshot) validate() error {
	if err := s.Topology.Validate(); err != nil {
		return err
	}
	if !isEntry(s.Term, s.Index) || s.Topology.LastRaftID > maxCount {
		return errors.New("its term, index or raft ids are out of range")
	}
	return nil
}

// checkLog refuses a stored log that does not follow on from the snapshot.
func (s State) checkLog() error {
	if err := s.Snapshot.validate(); err != nil {
		return unreadable("the stored topology", err)
	}
	last := EntryID{s.Snapshot.Term, s.Snapshot.Index}
	for _, entry := range s.Seat.Log {
		if entry.Index != last.Index+1 {
			return unreadable("the voters' log", errors.New("an entry is missing"))
		}
		last = EntryID{max(last.Term, entry.Term), entry.Index}
	}
	if s.Seat.RaftID != 0 && (s.Seat.Term < last.Term || s.Seat.Term > maxCount) {
		return unreadable("the voters' log", errors.New("its term is out of range"))
	}
	return nil
}
