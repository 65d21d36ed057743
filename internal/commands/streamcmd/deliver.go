package streamcmd

import (
	"fmt"

	"shoal/internal/data/stream"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func noGroup(key, group []byte, where string) error {
	return engine.Error(fmt.Sprintf("NOGROUP No such key '%s' or consumer group '%s'%s", key, group, where))
}

func (o *readOptions) noGroup(key []byte) error {
	return noGroup(key, o.group, " in XREADGROUP with GROUP option")
}

// parseGroupPosition returns the ID after which XREADGROUP reads pending entries, or the highest for new ones.
func parseGroupPosition(text []byte) (stream.ID, error) {
	switch sign := string(text); sign {
	case ">":
		return stream.MaxID, nil
	case "$", "+":
		return stream.ID{}, engine.Error("ERR The " + sign + " ID is meaningless in the context of XREADGROUP: you want to read the history of " +
			"this consumer by specifying a proper ID, or use the > ID to get new messages. The " + sign + " ID would just return an empty result set.")
	}
	return parseID(text, 0)
}

func readAsGroup(c *engine.Call) error {
	o, err := parseRead(c, true)
	if err != nil {
		return err
	}
	o.wait.NeedsKeys = true
	sources := make([]source, len(o.keys))
	for i, key := range o.keys {
		s := &sources[i]
		if s.opened, err = edit(c, key); err != nil {
			return err
		} else if s.Group(o.group) == nil {
			return o.noGroup(key)
		} else if s.after, err = parseGroupPosition(o.ids[i]); err != nil {
			return err
		}
	}
	return o.reply(c, sources, func(s source) bool {
		m := join(c, s.opened, s.Group(o.group), o.consumer)
		defer m.finish()
		if s.after == stream.MaxID {
			return m.deliverNew(&o)
		}
		m.deliverAgain(s.after.Next(), o.count)
		return true
	})
}

// member is a consumer at work in one command. What it changes depends on the
// clock, so it logs the effects, as the commands that Redis logs for them.
type member struct {
	opened
	call     *engine.Call
	group    *stream.Group
	consumer *stream.Consumer
	changed  bool
}

// join finds or creates a consumer, and notes that it was seen. That alone is no change to log.
func join(c *engine.Call, s opened, g *stream.Group, name []byte) member {
	m := member{opened: s, call: c, group: g, consumer: g.Consumer(name)}
	if m.consumer == nil {
		m.consumer, m.changed = g.AddConsumer(string(name), c.Keys.Now), true
		c.Notify(onCreateConsumer, s.key)
		c.LogCommand("XGROUP", []byte("CREATECONSUMER"), s.key, []byte(g.Name), name)
	}
	g.Touch(m.consumer, c.Keys.Now, m.consumer.Active)
	return m
}

func (m *member) finish() {
	if m.changed {
		m.save(m.call)
	}
}

// log starts a command of words, the key, the group and more arguments.
func (m *member) log(more int, words ...string) *resp.Writer {
	m.changed = true
	w := m.call.Log(len(words) + 2 + more)
	if w != nil {
		for _, word := range words {
			w.BulkString(word)
		}
		w.Bulk(m.key)
		w.BulkString(m.group.Name)
	}
	return w
}

// assign makes an entry pending for the member, which counts as activity.
func (m *member) assign(id stream.ID, time, count int64) {
	m.group.Touch(m.consumer, m.call.Keys.Now, m.call.Keys.Now)
	m.logDelivery(m.group.Assign(id, m.consumer, time, count))
}

func (m *member) logDelivery(d *stream.Delivery) {
	if w := m.log(9, "XCLAIM"); w != nil {
		w.BulkString(d.Owner.Name)
		w.BulkInt(0)
		writeID(w, d.ID)
		w.BulkString("TIME")
		w.BulkInt(d.Time)
		w.BulkString("RETRYCOUNT")
		w.BulkInt(d.Count)
		w.BulkString("FORCE")
		w.BulkString("JUSTID")
	}
}

func (m *member) logPosition() {
	if w := m.log(3, "XGROUP", "SETID"); w != nil {
		writeID(w, m.group.LastID)
		w.BulkString("ENTRIESREAD")
		w.BulkInt(max(m.group.Read, stream.Unknown))
	}
}

// forget ends the delivery, if there is one, of an entry that has been deleted.
func (m *member) forget(id stream.ID) {
	if !m.group.Acknowledge(id) {
		return
	}
	if w := m.log(1, "XACK"); w != nil {
		writeID(w, id)
	}
}

// deliverNew replies with entries that the group has not read, after any that CLAIM takes, and reports whether there were any.
func (m *member) deliverNew(o *readOptions) bool {
	g, w, now := m.group, m.call.Reply, m.call.Keys.Now
	mark, claimed := w.Mark(), 0
	if o.claims {
		claimed = m.claimIdle(o)
	}
	n := claimed
	if g.LastID.Less(m.LastID) {
		for e := range m.Range(g.LastID.Next(), stream.MaxID) {
			if o.enough(n) {
				break
			} else if n++; o.claims {
				writeClaimed(w, e, 0, 0)
			} else {
				writeEntry(w, e)
			}
			if g.Advance(e.ID); !o.noAck {
				m.assign(e.ID, now, 1)
			}
		}
	}
	if n > claimed {
		m.logPosition()
	}
	w.ArrayAt(mark, n)
	return n > 0
}

func (o *readOptions) enough(entries int) bool { return o.count > 0 && int64(entries) == o.count }

func writeClaimed(w *resp.Writer, e stream.Entry, idle, deliveries int64) {
	w.Array(4)
	writeContent(w, e)
	w.Int(idle)
	w.Int(deliveries)
}

// claimIdle takes and writes the entries that have been idle long enough, and returns how
// many. A command that goes on to wait is run again when the next one will have been.
func (m *member) claimIdle(o *readOptions) int {
	now, rule := m.call.Keys.Now, claimOptions{minIdle: o.minIdle}
	var taken []*stream.Delivery
	for d := range m.group.Oldest() {
		if o.enough(len(taken)) {
			break
		} else if !rule.idle(d, now) {
			if left := duration(o.minIdle - max(0, now-d.Time)); o.wait.Retry == 0 || left < o.wait.Retry {
				o.wait.Retry = left
			}
			break
		} else if e, found := m.Get(d.ID); found {
			writeClaimed(m.call.Reply, e, max(0, now-d.Time), d.Count)
			taken = append(taken, d)
		}
	}
	for _, d := range taken {
		m.assign(d.ID, now, oneMore(d.Count))
	}
	return len(taken)
}

// deliverAgain replies with the consumer's pending entries.
func (m *member) deliverAgain(from stream.ID, count int64) {
	var repeated []*stream.Delivery
	writeArray(m.call.Reply, m.consumer.Pending.From(from), count, func(w *resp.Writer, d *stream.Delivery) {
		if e, found := m.Get(d.ID); found {
			writeEntry(w, e)
			repeated = append(repeated, d)
		} else {
			w.Array(2)
			writeID(w, d.ID)
			w.NullArray()
		}
	})
	for _, d := range repeated {
		m.logDelivery(m.group.Assign(d.ID, m.consumer, m.call.Keys.Now, oneMore(d.Count)))
	}
}
