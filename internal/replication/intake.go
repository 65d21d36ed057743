package replication

import (
	"context"
	"time"

	"shoal/internal/replication/replog"
)

// stuckAfter is how long the queue may stand still before the receiver stops waiting for it.
const stuckAfter = 5 * time.Millisecond

// intake decides when the receiver reads more. While the queue stands still, that
// is at once, up to its limit. While it moves, the receiver takes in two bytes
// for every three that are applied. Acknowledgements no longer wait for applying,
// so without that a replica that is slower than its master would never catch up.
type intake struct {
	// due is how far Applied must come to pay for what was taken in.
	due replog.Position
	// stuck says that Applied was found standing still, at stuckAt.
	stuck   bool
	stuckAt replog.Position
}

// await follows the logging of n bytes.
func (in *intake) await(ctx context.Context, log *replog.Log, n int, limit int64) error {
	if log.Unapplied() == 0 {
		*in = intake{}
		return nil
	}
	in.due = max(in.due, log.Applied()) + replog.Position(n+n/2)
	for {
		dequeued := log.Dequeued()
		applied, unapplied := log.Applied(), log.Unapplied()
		if unapplied >= limit/2 {
			log.Hurry()
		}
		if in.stuck = in.stuck && applied == in.stuckAt; in.stuck || unapplied == 0 {
			in.due = applied
		}
		var patience <-chan time.Time
		if in.due > applied+readSize {
			patience = time.After(stuckAfter)
		} else if unapplied < limit {
			return nil
		}
		select {
		case <-dequeued:
		case <-patience:
			in.stuck, in.stuckAt = true, applied
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
