package engine

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/tier"
	"shoal/slots"
	"shoal/storage"
)

// A request that needs a value from disk starts the read under its locks, waits for it
// with none, and is attempted again. One that is under way, as a script is, keeps its
// locks while it waits. Either way a handler runs only once its keys' values are at hand.

const (
	// maxParks is how often a request waits with no lock. Other writers may keep replacing the values that it has read.
	maxParks = 2

	errLargeFetch Error = "OOM The request needs more values from disk at once than the memory for clients holds: ask for fewer at a time"
)

// Always is the SkipsValues of a command that never reads one.
func Always([][]byte) bool { return true }

// diskError gives the failure of a read its code.
func diskError(err error) error {
	switch {
	case errors.Is(err, tier.ErrSlow):
		return errors.Join(Error("IOERR "+err.Error()+". Try again"), err)
	case errors.Is(err, storage.ErrUnreadable):
		return Error("IOERR " + err.Error() + ". Restart this node to load the value again, or replace or delete the key")
	}
	return err
}

func (p *plan) anyCold(tx *storage.Tx) bool {
	for key := range p.eachKey(tx) {
		if tx.IsCold(key) {
			return true
		}
	}
	return false
}

// valueKeys returns the keys whose values a request may read. They last until the next call.
func (w *Worker) valueKeys(r *Request) [][]byte {
	if r.spec == nil || r.err != nil || r.spec.SkipsValues != nil && r.spec.SkipsValues(r.Args) {
		return nil
	}
	w.readKeys = r.spec.AppendKeys(w.readKeys[:0], r.Args)
	return w.readKeys
}

// want starts to read the cold values of requests that will run one after the other. Their slots are locked.
// It stops, with errLargeFetch, at limit bytes.
func (w *Worker) want(limit int, requests ...Request) error {
	tx := w.tx
	defer func(own database.ID) { tx.DB = own }(tx.DB)
	defer func() { clear(w.readKeys) }()
	for i := range requests {
		if db, ok := database.Selected(requests[i].Args); ok && (w.replaying || int(db) < w.call.DatabaseCount()) {
			tx.DB = db
		}
		for _, key := range w.valueKeys(&requests[i]) {
			if !tx.Want(key, limit) {
				return errLargeFetch
			}
		}
	}
	return nil
}

// fetchLimit bounds the cold values that a request has at once. A log cannot be refused.
func (w *Worker) fetchLimit() int {
	if w.replaying {
		return math.MaxInt
	}
	return int(w.engine.Memory.Budgets().Clients)
}

// fetchFor follows the admission of a client's request.
func (w *Worker) fetchFor(c *Session, r *Request, mayWait bool) (outcome, error) {
	p, tx, t := &w.plan, w.tx, w.task
	if p.queueing || !p.anyCold(tx) {
		return admitted, nil
	}
	if t != nil {
		tx.Resume(t.fetch)
	}
	var err error
	if c.transaction != nil && r.spec.Name == "EXEC" {
		err = w.want(w.fetchLimit(), c.transaction.requests...)
	} else {
		err = w.want(w.fetchLimit(), *r)
	}
	if err == nil && tx.Waits() {
		if _, err := w.engine.Keyspace.Behind(); err != nil && p.flags&Write != 0 { // it would bring them into memory
			return refused, w.call.OutOfMemory()
		}
		if !mayWait || t.parks < maxParks {
			p.fetch = tx.TakeFetch()
			return behindDisk, nil
		}
	}
	if err == nil {
		err = tx.Fetched()
	}
	if err != nil && r.spec.Flags&Script == 0 { // A script may not read the keys that it declares.
		return refused, diskError(err)
	}
	return admitted, nil
}

// fetchWithin comes before a command of a request that is under way, and waits with its locks
// held. A command of a log cannot be refused, and so outwaits a slow disk.
func (w *Worker) fetchWithin(r *Request) error {
	if w.call.inScript || w.replaying {
		w.tx.TrimFetch()
	}
	for r.spec.Flags&Script == 0 {
		if err := w.want(w.fetchLimit(), *r); err != nil {
			return err
		}
		if w.tx.Waits() {
			w.call.LeaveLoop()
		}
		if err := w.tx.Fetched(); !w.replaying || !errors.Is(err, tier.ErrSlow) {
			return diskError(err)
		}
	}
	return nil
}

// fetchCommitted is fetchWithin for an effect of a transaction across shards that has committed.
// Without it the keys would be no state of the log, and a snapshot would make that last. So
// if a second read fails too, the process ends as in a crash, which the files and replicas outlast.
func (w *Worker) fetchCommitted(r *Request) {
	if w.fetchWithin(r) == nil {
		return
	}
	if err := w.fetchWithin(r); err != nil {
		panic(fmt.Sprintf("cannot apply a transaction across shards that has committed: %v", err))
	}
}

// keepWarm keeps in memory the keys of a command that has blocked, but for those that it waits for. If it had
// to read one when its turn came, as BLMOVE its destination, the waiters behind it would go first.
func (w *Worker) keepWarm(t *Task) {
	for _, key := range w.plan.keys {
		if !slices.ContainsFunc(w.block.keys, func(awaited []byte) bool { return bytes.Equal(awaited, key) }) {
			t.kept = append(t.kept, w.tx.KeepWarm(key))
		}
	}
}

// lookAhead starts to read the cold values of the requests that follow one in its batch. The worker holds no slot.
func (w *Worker) lookAhead(from *Request) {
	own, after := w.tx.DB, false
	for i := range w.batch {
		r := &w.batch[i]
		if !after {
			after = r == from
			continue
		}
		w.tx.DB = r.DB
		for _, key := range w.valueKeys(r) {
			if w.tx.TryLock(slots.Of(key)) {
				w.tx.Expect(key)
				w.tx.Unlock()
			}
		}
		clear(w.readKeys)
	}
	w.tx.DB, w.batch = own, nil
}

// takeFetch makes the reads of the last attempt the task's.
func (t *Task) takeFetch(w *Worker) {
	t.fetch, t.fetchWrites, w.plan.fetch = w.plan.fetch, w.plan.flags&Write != 0, nil
	t.parks++
}

// awaitFetch leaves any failure for the next attempt to find.
func (t *Task) awaitFetch() {
	t.mu.Lock() // or the worker that serves a blocked command could use the values meanwhile
	defer t.mu.Unlock()
	if t.fetch != nil {
		t.fetch.Wait()
		if t.fetchWrites {
			_ = t.port.engine.Keyspace.AwaitSpill()
		}
	}
}

// enterFetched is enter for a record, which returns once its first cold values are at hand too.
func (r *Replayer) enterFetched(requests []Request) error {
	w := r.worker
	var fetch *storage.Fetch
	for {
		if err := r.enter(); err != nil || !w.tx.Tiered() || !w.plan.anyCold(w.tx) {
			return err
		}
		w.tx.Resume(fetch)
		_ = w.want(storage.KeptFetch/2, requests...) // Each command fetches what that leaves out.
		var err error
		if !w.tx.Waits() {
			if err = w.tx.Fetched(); err == nil {
				return nil
			}
		}
		fetch = w.tx.TakeFetch()
		if w.tx.Unlock(); err != nil && !errors.Is(err, tier.ErrSlow) {
			return errors.Join(ErrDiverged, err)
		}
		if w.lookAhead(&requests[len(requests)-1]); r.held != nil {
			r.held()
		}
		if fetch != nil {
			fetch.Wait()
		}
		r.awaitSpill()
	}
}

// checkDisk ends a master's stream, between two records, if a value has proved unreadable since
// the data was last replaced. The full sync that follows brings it back.
func (r *Replayer) checkDisk() error {
	e := r.worker.engine
	failures, flushed := e.Keyspace.ReadErrors()
	if r.held == nil || e.Log.Unapplied() > 0 {
		return nil
	}
	if failures <= max(r.readErrors, flushed) {
		return nil
	}
	r.readErrors = failures
	if damage := e.Keyspace.Tier().Damage; damage != nil {
		return errors.Join(ErrDiverged, damage)
	}
	return nil
}

// awaitSpill holds a log to the pace at which values go to disk. While none can, its records stay in memory.
func (r *Replayer) awaitSpill() {
	keyspace := r.worker.engine.Keyspace
	if behind, _ := keyspace.Behind(); behind {
		if r.held != nil {
			r.held()
		}
		_ = keyspace.AwaitSpill()
	}
}

// keepPace holds a request that may need memory to the pace at which values go to disk. It
// sets w.full if none can, or reports false if the request would have to wait.
func (w *Worker) keepPace(mayWait bool) bool {
	behind, err := w.engine.Keyspace.Behind()
	if behind && !mayWait {
		return false
	} else if behind {
		w.Finish()
		err = w.engine.Keyspace.AwaitSpill()
		w.Begin()
	}
	w.full = err != nil
	return true
}

// outOfTiers returns the error of OutOfMemory where the disk is a part of the cause, or nil.
func (c *Call) outOfTiers() error {
	const start = "OOM command not allowed when used memory > 'maxmemory', "
	keyspace := c.engine.Keyspace
	if _, err := keyspace.Behind(); err != nil {
		return Error(start + "and " + err.Error())
	}
	if keyspace.Tier().State == storage.TierFull {
		return Error(start + "and the disk holds all that 'tier-max-size' allows.")
	}
	return nil
}
