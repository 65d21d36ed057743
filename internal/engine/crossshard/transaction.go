package crossshard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
	"shoal/slots"
)

const (
	// patience is how long a request is tried again before its sender is told to.
	patience = 3 * time.Second
	// triesBySlot is how often a request that meets a busy slot is run again, before it takes whole shards.
	triesBySlot = 3
	maxBackoff  = 100 * time.Millisecond
)

// Transaction is a request that uses keys of several shards. It is run in attempts, until one commits.
type Transaction struct {
	Client Client
	// whole means that it uses the whole keyspace.
	whole bool
	// met has the keys of its attempts so far, by their slots.
	met map[slots.Slot][]database.Key
	// busy counts the attempts that met a lock or a mark.
	busy int
	// cautious means that no shard is asked to vote before every step has run.
	cautious bool
	watcher  *Watcher
}

// UseWholeKeyspace saves a request the attempt in which it would find that out.
func (t *Transaction) UseWholeKeyspace() { t.whole = true }

func (t *Transaction) meet(slot slots.Slot, db database.ID, keys [][]byte) {
	if t.whole {
		return
	}
	if t.met == nil {
		t.met = map[slots.Slot][]database.Key{}
	}
	known := t.met[slot]
	for _, key := range keys {
		if n := len(known); n == 0 || known[n-1].DB != db || known[n-1].Name != string(key) {
			known = append(known, database.Key{DB: db, Name: string(key)})
		}
	}
	t.met[slot] = known
}

// ErrNotHome means that this node cannot run a Transaction, since it serves no slots.
var ErrNotHome = errors.New("this node is not a master of slots")

// Transact calls body for each attempt. That sends its steps, and ends with the Attempt's Prepare.
// If it returns an error, or the attempt has failed, nothing of it stays. Transact returns what
// the reply must show at the gate, or an error: the body's, ErrNotHome, or a Failure.
func (s *Service) Transact(ctx context.Context, t *Transaction, body func(*Attempt) error) (replog.Ticket, error) {
	for began, backoff := s.now(), time.Millisecond; ; {
		ticket, err := s.attempt(ctx, t, body)
		s.tally.ended(err)
		switch failure, _ := errors.AsType[Failure](err); {
		case failure.Kind != Busy && failure.Kind != NotNow, s.now()-began > patience, ctx.Err() != nil:
			return ticket, err
		case failure.Kind == Busy:
			t.busy++
		default:
			_ = pulse.Sleep(ctx, backoff/2+rand.N(backoff))
			backoff = min(2*backoff, maxBackoff)
		}
		s.tally.retries.Add(1)
	}
}

func (s *Service) attempt(ctx context.Context, t *Transaction, body func(*Attempt) error) (ticket replog.Ticket, err error) {
	a := &Attempt{transaction: t, service: s, began: s.now(), answered: broadcast.NewWakeup()}
	s.lock()
	state, open := s.state, false
	if a.routes = state.Routes; a.routes.Own.HasKeys {
		if a.id, open = s.machine.Begin(s.seq.Add(1)); open {
			s.attempts[a.id] = a
		}
	}
	switch s.unlock(); {
	case open:
	case a.routes.Own.HasKeys && (a.routes.Held || !state.Replica && !a.routes.Down):
		return ticket, errNoBranch
	default:
		return ticket, ErrNotHome
	}
	defer func() { a.close(err == nil) }()
	if t.whole || t.busy > 0 {
		a.lockInOrder()
	}
	if a.err == nil {
		err = body(a)
	}
	if err = cmp.Or(a.err, err); err != nil {
		return ticket, err
	}
	return a.commit(ctx)
}

// lockInOrder waits for all that the transaction has met, in the order of shard and then slot (rule 8).
func (a *Attempt) lockInOrder() {
	t, wanted := a.transaction, map[topology.ShardID]*Locks{}
	for _, slot := range slices.Sorted(maps.Keys(t.met)) {
		slices.SortFunc(t.met[slot], func(a, b database.Key) int { return cmp.Or(cmp.Compare(a.DB, b.DB), cmp.Compare(a.Name, b.Name)) })
		t.met[slot] = slices.Compact(t.met[slot])
		if shard, found := a.routes.OwnerOf(slot); found {
			locks := cmp.Or(wanted[shard.ID], &Locks{Whole: t.busy > triesBySlot})
			if wanted[shard.ID] = locks; !locks.Whole {
				locks.Slots, locks.Keys = append(locks.Slots, slot), append(locks.Keys, t.met[slot]...)
			}
		}
	}
	var order []*part
	for _, shard := range a.routes.Shards {
		if t.whole && shard.HasKeys {
			wanted[shard.ID] = &Locks{Whole: true}
		}
		if wanted[shard.ID] != nil {
			order = append(order, a.partOn(shard))
		}
	}
	slices.SortFunc(order, func(p, q *part) int { return cmp.Compare(p.ID, q.ID) })
	var coverage uint64
	for _, p := range order {
		if a.err == nil {
			a.dispatch(p, &message{waits: true, locks: *wanted[p.ID]})
			a.collect()
			coverage += p.coverage
		}
	}
	// While a slot changes hands, or this node has yet to hear that it has, none of the shards may have it, or two.
	if t.whole && coverage != a.routes.Assigned {
		_ = a.fail(Failure{NotNow, "slots are changing hands"})
	}
}
