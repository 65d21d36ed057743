// Package move starts and watches whole-slot migrations, in Valkey's spelling and
// in Redis's. The migration tests and benchmark share it. It imports rig, wire
// and proc.
package move

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// Spelling is a family of commands, named for the server that brought it.
type Spelling proc.Program

// Shoal knows both.
const (
	Valkey = Spelling(proc.Valkey)
	Redis  = Spelling(proc.Redis)
)

// Move is a range of slots on its way from one master to another.
type Move struct {
	Spelling       Spelling
	Source, Target *rig.Node
	First, Last    int
}

// Start opens the job, and does not wait for it.
func (m Move) Start() (wire.Reply, error) {
	first, last := strconv.Itoa(m.First), strconv.Itoa(m.Last)
	if m.Spelling == Redis {
		return m.Target.Call("CLUSTER", "MIGRATION", "IMPORT", first, last)
	}
	return m.Source.Call("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", first, last, "NODE", m.Target.ID)
}

// Jobs returns the jobs that a node lists.
func (s Spelling) Jobs(n *rig.Node) ([]wire.Reply, error) {
	command := []string{"CLUSTER", "GETSLOTMIGRATIONS"}
	if s == Redis {
		command = []string{"CLUSTER", "MIGRATION", "STATUS", "ALL"}
	}
	reply, err := n.Call(command...)
	return reply.Elems, err
}

// IsOpen reports whether a job in this state has yet to end.
func IsOpen(state string) bool {
	return !slices.Contains([]string{"success", "completed", "failed", "cancelled", "canceled"}, state)
}

// Ended returns nil if the node lists no open job.
func (s Spelling) Ended(n *rig.Node) error {
	jobs, err := s.Jobs(n)
	for _, job := range jobs {
		if IsOpen(job.Field("state").Text) {
			return fmt.Errorf("%s lists the open job %s", n, job)
		}
	}
	return err
}

// Done returns nil once both sides say that the target owns the slots.
func (m Move) Done() error {
	for _, n := range []*rig.Node{m.Source, m.Target} {
		view, err := n.View()
		if err != nil {
			return err
		}
		if owner := view[m.Target.ID]; !owner.Owns(m.First) || !owner.Owns(m.Last) {
			jobs, err := m.Spelling.Jobs(n)
			return errors.Join(fmt.Errorf("%s has the target with the slots %v, and the jobs %v", n, owner.Slots, jobs), err)
		}
	}
	return nil
}

// Run starts the job and waits until it is done.
func (m Move) Run() error {
	if _, err := m.Start(); err != nil {
		return err
	}
	return proc.Poll(proc.Patience, m.Done)
}

// Keys returns count keys, each a prefix and a number, that lie in the slots.
func (m Move) Keys(prefix string, count int) []string {
	keys := make([]string, 0, count)
	for n := 0; len(keys) < count; n++ {
		key := prefix + strconv.Itoa(n)
		if slot := rig.Slot(key); m.First <= slot && slot <= m.Last {
			keys = append(keys, key)
		}
	}
	return keys
}
