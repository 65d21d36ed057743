package engine

import (
	"shoal/internal/base/database"
	"shoal/internal/engine/clients"
	"shoal/storage"
)

const (
	// groupSize is how many writes share one append. With more, a hot slot would be held for too long.
	groupSize = 8
	// maxGrouped is the size past which copying a record twice costs more than the log's lock.
	maxGrouped = 512
)

// group is some writes of one client's pipeline that go into the log together. The log's lock
// and its end are the only memory that every write changes, so with an append for each write
// the loops would spend much of their time in passing those between cores.
//
// Each write's slot stays locked until the group is logged. So, as without groups, nobody
// who locks a slot sees a write before the log has it, and a pass over the locks leaves no write unlogged.
// While a group has writes, the worker runs only requests that may join it, and waits for no lock.
type group struct {
	client  *Session
	db      database.ID
	records []byte
	count   int
	holders [groupSize]*storage.Tx // each has one slot
}

// mayGroup says that the command is quick, and that it touches one key and nothing else of the node.
func (s *Spec) mayGroup() bool {
	const special = Blocking | OffLoop | WholeKeyspace | Roaming | Script | Amends | CrossesDatabases
	return s.brief && s.onlyKey && s.Flags&special == 0 && s.Refine == nil
}

// joinsGroup reports whether a request may run while the client's earlier writes are not logged.
func joinsGroup(c *Session, r *Request) bool {
	return r.err == nil && r.spec.groups && c.transaction == nil && c.Spanning == clients.Local && !r.large()
}

// addToGroup stands in for commit and unlock, if it reports true. Eviction and the tier need
// any slot before any write, so there are no groups with those.
func (w *Worker) addToGroup(c *Session, r *Request) bool {
	g, e := &w.group, &w.effects
	if e.count != 1 || w.task != nil || len(w.afterLog) > 0 || !joinsGroup(c, r) || w.call.Settings.MaxMemory != 0 || w.tx.Tiered() {
		return false
	}
	record := e.record()
	if len(record) > maxGrouped || g.count > 0 && g.db != e.first {
		return false
	}
	if g.holders[g.count] == nil {
		g.holders[g.count] = w.engine.Keyspace.NewTx()
	}
	g.holders[g.count].Adopt(w.tx)
	g.client, g.db, g.records = c, e.first, append(g.records, record...)
	e.drop()
	if g.count++; g.count == groupSize {
		w.LogGroup()
	}
	return true
}

// lockBesideGroup locks the plan's slot if it is free, and otherwise logs the group. The group may
// have that slot itself, or one that its holder waits for.
func (w *Worker) lockBesideGroup() {
	if wanted := w.plan.slots; len(wanted) != 1 || !w.tx.LockIfFree(wanted[0]) {
		w.LogGroup()
	}
}

// LogGroup logs the writes that Run has left in a group, and unlocks their slots. Ticket, Prepare,
// FlushLog and Finish do so too. The caller of Run needs one of them before it locks a slot or waits.
func (w *Worker) LogGroup() {
	if w.group.count > 0 {
		w.appendGroup()
	}
}

func (w *Worker) appendGroup() {
	g := &w.group
	w.engine.Keyspace.Clock.Stamp(w.engine.Log, w.tx.Now)
	end := w.engine.Log.AppendIn(g.db, g.db, g.records)
	for _, holder := range g.holders[:g.count] {
		holder.SetWritten(end)
		holder.Unlock()
	}
	g.client.LastWrite, g.client.after = end, max(g.client.after, end)
	g.client, g.records, g.count = nil, g.records[:0], 0
}
