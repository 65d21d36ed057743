package engine

import (
	"math/bits"
	"sync/atomic"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
	"shoal/slots"
	"shoal/storage"
)

// ErrOverstayed ends a reader for which Call.Overstays has become true.
const ErrOverstayed Error = "TRYAGAIN The command was ended because it kept this replica from applying its master's writes"

// NewMasterReplayer returns the Replayer of a replica. It gives each record to
// Log.Relay, and calls held before it waits for a slot or a snapshot.
func (e *Engine) NewMasterReplayer(held func()) *Replayer {
	r := e.newReplayer()
	r.worker.meter.Replays = true
	r.log, r.held = func(_ database.ID, record []byte) replog.Position { return e.Log.Relay(record, r.DB) }, held
	r.worker.beforeWait = func() {
		e.contended.add(&r.worker.plan)
		held()
	}
	return r
}

// contended is the set of slots that the master's stream has had to wait for since
// it last had no queue. Only its Replayer changes it.
type contended struct {
	some  atomic.Bool
	words [slots.Count / 64]atomic.Uint64
}

func (c *contended) add(p *plan) {
	if p.flags&WholeKeyspace != 0 {
		for i := range c.words {
			c.words[i].Store(^uint64(0))
		}
	}
	for _, s := range p.slots {
		c.words[s/64].Or(1 << (s % 64))
	}
	c.some.Store(true)
}

func (c *contended) clear() {
	if c.some.Load() {
		c.some.Store(false)
		for i := range c.words {
			c.words[i].Store(0)
		}
	}
}

func (c *contended) has(s slots.Slot) bool { return c.words[s/64].Load()&(1<<(s%64)) != 0 }

func (c *contended) heldBy(tx *storage.Tx) bool {
	for i := range c.words {
		for word := c.words[i].Load(); word != 0; word &= word - 1 {
			if tx.Locked(slots.Slot(64*i + bits.TrailingZeros64(word))) {
				return true
			}
		}
	}
	return false
}

// yieldsToQueue reports whether a request on a replica must let the queue go first.
// Taking turns at a lock, a slow reader in a loop would let one record through each
// time. Readers of other slots go on, and so does one that has waited already.
func (w *Worker) yieldsToQueue() bool {
	e, p := w.engine, &w.plan
	if e.Log.Unapplied() == 0 || w.task != nil && w.task.yielded && !e.Log.Overdue() || w.call.Woken() {
		return false
	}
	for _, s := range p.slots {
		if e.contended.has(s) {
			return true
		}
	}
	return p.flags&WholeKeyspace != 0 || p.flags&Script != 0 && len(p.slots) == 0 && e.contended.some.Load()
}

// Overstays reports whether the command holds up a replica's queue that can wait
// no longer. A reader that may take long asks now and then, and ends if it does.
func (c *Call) Overstays() bool {
	return c.engine.Log.Overdue() && !c.Replaying() && c.engine.contended.heldBy(c.Keys)
}

// Outdated reports whether the node's role has changed, or it has begun to load,
// since the command was admitted. Whoever did that is waiting for it.
func (c *Call) Outdated() bool {
	then, now := c.worker.state, c.State()
	return now.Replica != then.Replica || now.Loading && !then.Loading
}

// Scanner finds the records of a log, which are commands and whole transactions,
// without running them.
type Scanner struct {
	table  *Table
	parser resp.Parser
	args   [][]byte
	// open is how much of a transaction that is not whole yet has been read.
	open int
}

// NewScanner returns a Scanner that starts between two records.
func (e *Engine) NewScanner() *Scanner {
	return &Scanner{table: e.table, parser: resp.Parser{MaxBulk: config.MaxBulkLen}}
}

// Next returns the length of the record at the start of p. If that is 0, the record
// must be offered again, with more after it. It refuses what a Replayer would
// refuse without running it.
func (s *Scanner) Next(p []byte) (int, error) {
	for {
		args, length, err := s.parser.Parse(p[s.open:], s.args[:0])
		if length == 0 {
			return 0, err
		}
		s.args = args
		inside := s.open > 0
		switch s.open += length; {
		case len(args) == 0:
		case Is(args[0], "MULTI") && !inside:
			inside = true
		case Is(args[0], "EXEC") && inside:
			inside = false
		default:
			request := Request{Args: args}
			request.spec, request.err = s.table.Find(args)
			if _, err := screen(&request); err != nil {
				return 0, err
			}
		}
		if !inside {
			length, s.open = s.open, 0
			return length, nil
		}
	}
}
