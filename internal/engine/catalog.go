package engine

import (
	"shoal/internal/replication/replog"
	"shoal/internal/script/catalog"
	"shoal/internal/wire/resp"
)

// Amend runs a change to the catalog of scripts and functions, which has a lock
// of its own in place of a slot's. The change records itself in the journal: at
// once, and so ahead of the effects of a transaction around it. The journal is nil
// if this node cannot write to its log, as a replica cannot.
func (c *Call) Amend(change func(catalog.Journal) error) error {
	w, order := c.worker, &c.engine.Keyspace.Catalog.Order
	for {
		changed := c.engine.Control.StateChanged()
		order.Lock()
		// A held slot keeps in force the state under which it was admitted.
		state, locked := w.state, w.tx.Held() > 0 && !w.replaying
		if !locked {
			state = c.State()
		}
		paused := state.WritesPaused() && !state.Replica
		if paused && !locked && !w.replaying {
			order.Unlock()
			c.LeaveLoop()
			select {
			case <-changed:
				continue
			case <-c.Context().Done():
				return errTryAgain
			}
		}
		defer order.Unlock()
		switch {
		case w.replaying && !w.importing:
			// The Replayer relays the record.
			return change(func(...string) replog.Position { return 0 })
		case state.Replica, state.Loading, paused:
			return change(nil)
		}
		return change(c.journal)
	}
}

func (c *Call) journal(args ...string) replog.Position {
	if !c.engine.Log.Active() {
		return 0
	}
	record := resp.AppendCommand(nil, args...)
	if c.engine.Keyspace.Clock.Stamp(c.engine.Log, c.Keys.Now); c.worker.importing {
		record = c.engine.asMoving(record)
	}
	end := c.engine.Log.Append(record)
	c.Client.LastWrite = end
	c.DependOn(end)
	return end
}

// DependOn holds the reply at the gate until the log is safe up to a position.
func (c *Call) DependOn(p replog.Position) { c.session.after = max(c.session.after, p) }

// CountChange has the save rules count a change that is not to a key, and that
// the handler has logged.
func (c *Call) CountChange() { c.engine.changes.Add(1) }
