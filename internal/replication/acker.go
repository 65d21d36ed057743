package replication

import (
	"context"
	"sync"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

const (
	// ackPeriod is how often a replica acknowledges when nothing else makes it.
	ackPeriod = time.Second
	// arrivalPeriod is how often it says that a large record is arriving. It goes
	// on after the last byte for as long as it takes to store it at slowestStore
	// bytes a second, so that a hung disk is still found out.
	arrivalPeriod = 100 * time.Millisecond
	slowestStore  = 32 << 20
)

// REPLCONF ACK gives the offset that is applied, as in Redis. These may follow it,
// each with a number. A master ignores those that it does not know.
const (
	// ackSynced is how much the append-only file has synced, and must come first.
	ackSynced = "FACK"
	// ackLogged is how much a node of a cluster has logged, if that is more.
	ackLogged = "LOGGED"
	// ackArriving is how much has come of a large record that is not logged yet.
	ackArriving = "ARRIVING"
)

// progress is how much of the log a replica has, in each sense. -1 is none.
type progress struct{ logged, applied, synced replog.Position }

// acker tells the master how much of the log this node has. In a cluster, having
// it means that it is in the append-only file, if there is one.
type acker struct {
	link *upstream
	// origin is the position at which the replication offset would be 0.
	origin replog.Position
	// owing wakes run when there is something to pass on that no batch will prompt.
	owing broadcast.Wakeup

	mu sync.Mutex
	// end is how far the log has been flushed, and due how much of it the master
	// should hear of as soon as the file and the keyspace have it.
	end, due replog.Position
	told     progress
	// The log ended at aliveEnd when the last newline was sent, at aliveAt.
	aliveEnd replog.Position
	aliveAt  time.Time
	// arrived bytes have come of a record that starts at arrivalAt. The master is
	// told so until arrivalEnds.
	arrived     int
	arrivalAt   replog.Position
	arrivalEnds time.Time
	out         resp.Writer
}

func newAcker(u *upstream) *acker {
	h := u.replicator.Log.History()
	return &acker{
		link: u, origin: h.End - replog.Position(h.Current.Offset), owing: broadcast.NewWakeup(),
		end: h.End, told: progress{-1, -1, -1},
	}
}

// logged notes that the log has grown, and acknowledges it if the master is waiting.
func (a *acker) logged(awaited bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end = a.link.replicator.Log.End()
	if !awaited {
		return
	}
	a.due = a.end
	a.send(false)
	if a.owes() {
		a.owing.Send()
	}
}

// arriving notes that n bytes of a large record have come.
func (a *acker) arriving(n int) {
	if a.link.replicator.shard == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.isArriving() {
		a.owing.Send()
	}
	a.arrived, a.arrivalAt = n, a.end
	a.arrivalEnds = time.Now().Add(2*arrivalPeriod + time.Duration(n)*(time.Second/slowestStore))
}

func (a *acker) isArriving() bool {
	if a.arrived > 0 && (a.told.logged > a.arrivalAt || time.Now().After(a.arrivalEnds)) {
		a.arrived = 0
	}
	return a.arrived > 0
}

// owes reports whether the progress of the file and the keyspace should be passed
// on at once. A node of a cluster passes on its syncs with the next write or tick,
// since there every write is due and a sync is seldom awaited.
func (a *acker) owes() bool {
	repl := a.link.replicator
	_, _, on := repl.Files.Progress()
	return a.told.applied < a.due || repl.shard == nil && on && a.told.synced < a.due
}

// newlineIsDue keeps to the rule of upstream.keepAlive, with the log as the progress.
func (a *acker) newlineIsDue() bool {
	if a.end == a.aliveEnd && time.Since(a.aliveAt) < a.link.replicator.settings().ReplTimeout/4 {
		return false
	}
	a.aliveEnd, a.aliveAt = a.end, time.Now()
	return true
}

// send acknowledges, if there is news or always is set. It needs a.mu.
func (a *acker) send(always bool) {
	repl := a.link.replicator
	missing := repl.base.missing.Load()
	written, synced, on := repl.Files.Progress()
	now := progress{logged: a.end, synced: -1}
	if on && repl.shard != nil {
		now.logged = min(now.logged, written)
	}
	if now.applied = min(now.logged, repl.Log.Applied()); repl.shard == nil {
		now.logged = now.applied
	}
	if on && !missing {
		now.synced = min(synced, now.applied)
	}
	switch {
	case missing && repl.shard != nil:
		if !always || !a.newlineIsDue() {
			return
		}
		a.out.Buf = append(a.out.Buf[:0], '\n')
	case always || now != a.told:
		a.told = now
		a.spell()
	default:
		return
	}
	if a.link.ctx.Err() != nil {
		return
	}
	if _, err := a.link.conn.Write(a.out.Buf); err != nil {
		_ = a.link.conn.Close() // the reader reports it
	}
}

// spell puts what is told into a.out.
func (a *acker) spell() {
	w := &a.out
	w.Rewind(0)
	w.BulkString("REPLCONF")
	words := 1
	pair := func(word string, n int64) {
		w.BulkString(word)
		w.BulkInt(n)
		words += 2
	}
	pair("ACK", int64(a.told.applied-a.origin))
	if a.told.synced >= 0 {
		pair(ackSynced, int64(a.told.synced-a.origin))
	}
	if a.told.logged > a.told.applied {
		pair(ackLogged, int64(a.told.logged-a.origin))
	}
	if a.isArriving() {
		pair(ackArriving, int64(a.arrived))
	}
	w.ArrayAt(0, words)
}

// run sends the acknowledgements that no batch of commands prompts.
func (a *acker) run(ctx context.Context) {
	repl, period := a.link.replicator, ackPeriod
	for tick, ticked := pulse.Next(period), false; ; {
		progressed, dequeued, rebased := repl.Files.Changed(), repl.Log.Dequeued(), repl.base.written.Next()
		a.mu.Lock()
		if ticked || a.owes() {
			a.send(ticked)
		}
		if !a.owes() {
			progressed, dequeued = nil, nil
		}
		wanted := ackPeriod
		if a.isArriving() {
			wanted = arrivalPeriod
		}
		a.mu.Unlock()
		if ticked || wanted != period {
			tick, ticked, period = pulse.Next(wanted), false, wanted
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
			ticked = true
		case <-progressed:
		case <-dequeued:
		case <-rebased:
		case <-a.owing:
		}
	}
}
