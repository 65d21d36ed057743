package proxy

import (
	"maps"

	"shoal/internal/base/database"
	"shoal/internal/wire/resp"
)

// database returns the one whose links a request takes. A client's changes only
// while it has no other request under way.
func (r *request) database() database.ID {
	if r.as != nil || r.lane == selectLane || r.lane == nodeLane || r.traits&subscribes != 0 {
		return 0
	}
	return r.client.db
}

func (c *client) changesDatabase(args [][]byte) bool { return string(args[1]) != c.db.String() }

// selectDatabase lets a node judge, which knows how many databases there are and who may use them.
func (c *client) selectDatabase(call call) error {
	if !c.changesDatabase(call.args) {
		c.answer(replyOK)
		return nil
	}
	db, _ := database.Parse(call.args[1]) // the node refuses any other text
	r := c.request(call.raw, c.anySlot(), keyless|anyMaster)
	r.lane = selectLane
	c.ask(r, func(verdict resp.Frame) {
		if verdict.Failed() {
			c.emit(verdict)
			return
		}
		c.db = db
		maps.DeleteFunc(c.identity.refusals, func(key linkKey, _ refusal) bool { return key.db == db && !key.lane.aside() })
		if c.watch == nil || c.watch.spoiled() {
			c.emit(replyOK)
		} else {
			c.selectOnWatch()
		}
	})
	return nil
}

// selectOnWatch takes the watch's link along to the client's database, since EXEC will run on it.
func (c *client) selectOnWatch() {
	w := c.watch
	r := c.request(database.AppendSelect(nil, c.db), w.slot, keyless|patient)
	r.lease, r.ifLost = w.link, replyDoomed
	c.ask(r, func(outcome resp.Frame) {
		if outcome.Failed() {
			w.spoil()
		} else {
			w.link.db = c.db
		}
		c.emit(replyOK)
	})
}

// noteSelect remembers that the transaction's next command is a SELECT.
func (t *transaction) noteSelect(number []byte) {
	if db, ok := database.Parse(number); ok {
		t.selects = append(t.selects, selection{t.commands, db})
	}
}

// selection is a SELECT, with its index in a transaction.
type selection struct {
	at int
	db database.ID
}

// followSelects leaves the client in the last database that its transaction selected.
// The link stays where it was: on a shared connection, a node undoes them at the end of EXEC.
func (c *client) followSelects(selects []selection, outcome resp.Frame) {
	if !outcome.Is('*') {
		return
	}
	count, replies := outcome.Members()
	for i := 0; i < count && len(selects) > 0; i++ {
		if reply := replies.Next(); i == selects[0].at {
			if !reply.Failed() {
				c.db = selects[0].db
			}
			selects = selects[1:]
		}
	}
}
