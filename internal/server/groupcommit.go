package server

import (
	"context"
	"time"

	"shoal/internal/config"
	"shoal/internal/replication/replog"
)

// With appendfsync always, a loop that went on reading during each fsync would wake for single
// requests, and split its clients over more fsyncs than they need. So while nearly all of
// its replies wait for the disk anyway, it waits too. Under a mixed load it serves the reads.
const (
	maxSyncWait = 5 * time.Millisecond
	// A loop's score rises by 1 for each connection that has to wait, and falls by readWeight for each
	// that does not. It waits above 0, and so once four in five do.
	readWeight, maxScore = 4, 64
)

// scoreRound comes before the round's replies are sent. It returns the ticket to wait for, or the zero one.
func (l *loop) scoreRound() (last replog.Ticket) {
	if l.settings.AppendFsync != config.FsyncAlways || !l.settings.AppendOnly {
		return last
	}
	for _, c := range l.round {
		if n := len(c.held); n > 0 && l.server.engine.Gate.Check(c.held[n-1].ticket) == replog.Held {
			if l.score = min(l.score+1, maxScore); c.held[n-1].ticket.After > last.After {
				last = c.held[n-1].ticket
			}
		} else {
			l.score = max(l.score-readWeight, -maxScore)
		}
	}
	// A stream of requests makes large rounds by itself.
	if l.score <= 0 || l.bytesIn >= readSize {
		return replog.Ticket{}
	}
	return last
}

// awaitSync waits briefly for a ticket, and sends the replies before any more requests are
// read, so that their clients' next writes share an fsync with those that came meanwhile.
func (l *loop) awaitSync(ticket replog.Ticket) {
	if ticket.After == 0 || len(l.round) > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxSyncWait)
	defer cancel()
	if l.server.engine.Gate.Wait(ctx, ticket) == nil {
		l.Now += l.RoundTime()
		l.sendReplies()
	}
}
