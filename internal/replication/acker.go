package replication

import (
	"context"
	"strconv"
	"sync"
	"time"

	"shoal/internal/replog"
	"shoal/internal/resp"
)

// ackPeriod is how often a replica acknowledges when nothing else makes it.
const ackPeriod = time.Second

// acker tells the master how much of the log this node has. In a cluster, having
// it means that it is in the append-only file, if there is one.
type acker struct {
	link *upstream
	// origin is the position at which the replication offset would be 0.
	origin replog.Position
	// owing wakes run when the file lags behind what the master should hear of.
	owing chan struct{}

	mu sync.Mutex
	// end is how far the log has been applied, and due how much of it the master
	// should hear of as soon as the file has it.
	end, due      replog.Position
	acked, synced replog.Position
	buf           []byte
}

func newAcker(u *upstream) *acker {
	h := u.engine.Log.History()
	return &acker{
		link: u, origin: h.End - replog.Position(h.Current.Offset), owing: make(chan struct{}, 1),
		end: h.End, acked: -1, synced: -1,
	}
}

// applied notes that the log has grown, and acknowledges it if the master is waiting.
func (a *acker) applied(awaited bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end = a.link.engine.Log.End()
	if !awaited {
		return
	}
	a.due = a.end
	a.send(false)
	if a.owes() {
		select {
		case a.owing <- struct{}{}:
		default:
		}
	}
}

// owes reports whether the file's progress should be passed on at once. A node
// of a cluster passes on its syncs with the next write or tick, since there
// every write is due and a sync is seldom awaited.
func (a *acker) owes() bool {
	e := a.link.engine
	if e.shard != nil {
		return a.acked < a.due
	}
	_, _, on := e.Files.Progress()
	return on && a.synced < a.due
}

// send acknowledges, if there is news or always is set. It needs a.mu.
func (a *acker) send(always bool) {
	e := a.link.engine
	missing := e.base.missing.Load()
	written, synced, on := e.Files.Progress()
	acked := a.end
	if on && e.shard != nil {
		acked = min(acked, written)
	}
	if synced = min(synced, acked); !on || missing {
		synced = -1
	}
	switch {
	case missing && e.shard != nil:
		if !always {
			return
		}
		a.buf = append(a.buf[:0], '\n')
	case always || acked > a.acked || synced > a.synced:
		a.acked, a.synced = acked, synced
		var digits [2][20]byte
		offset := strconv.AppendInt(digits[0][:0], int64(acked-a.origin), 10)
		if synced < 0 {
			a.buf = resp.AppendCommand(a.buf[:0], []byte("REPLCONF"), []byte("ACK"), offset)
		} else {
			syncedOffset := strconv.AppendInt(digits[1][:0], int64(synced-a.origin), 10)
			a.buf = resp.AppendCommand(a.buf[:0], []byte("REPLCONF"), []byte("ACK"), offset, []byte("FACK"), syncedOffset)
		}
	default:
		return
	}
	if a.link.ctx.Err() != nil {
		return
	}
	if _, err := a.link.conn.Write(a.buf); err != nil {
		_ = a.link.conn.Close() // the reader reports it
	}
}

// run sends the acknowledgements that no batch of commands prompts.
func (a *acker) run(ctx context.Context) {
	e := a.link.engine
	ticker := time.NewTicker(ackPeriod)
	defer ticker.Stop()
	for ticked := false; ; {
		progressed, rebased := e.Files.Changed(), e.base.written.Next()
		a.mu.Lock()
		if ticked || a.owes() {
			a.send(ticked)
		}
		if !a.owes() {
			progressed = nil
		}
		a.mu.Unlock()
		ticked = false
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			ticked = true
		case <-progressed:
		case <-rebased:
		case <-a.owing:
		}
	}
}
