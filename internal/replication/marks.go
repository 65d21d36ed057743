package replication

import (
	"context"
	"errors"

	"shoal/internal/replication/logmark"
)

var errPaused = errors.New("this node's writes are paused")

// StartMarks has the log carry the marks of the change feed, whenever this node leads. It
// keeps a backlog then, since a reader that is away must be able to resume.
func (repl *Replicator) StartMarks() {
	repl.mu.Lock()
	defer repl.mu.Unlock()
	if repl.Clock.Start(); repl.leading {
		repl.Log.KeepBacklog(true)
	}
}

// resumeMarks comes before a term's first write. Outside a cluster only the data says
// that there has been a reader, and marks end with the backlog.
func (repl *Replicator) resumeMarks() {
	if repl.shard == nil && repl.Clock.Now() != 0 && repl.Log.History().HasBacklog {
		repl.Clock.Start()
	}
	if repl.Clock.Running() {
		repl.Log.KeepBacklog(true)
	}
}

// Mark appends a mark with a new time, and returns that. It waits out a pause of the
// writes. The caller flushes the log.
func (repl *Replicator) Mark(ctx context.Context, m logmark.Mark) (logmark.Time, error) {
	for repl.StartMarks(); ; {
		changed := repl.Admission.StateChanged()
		if at, err := repl.tryMark(m); !errors.Is(err, errPaused) {
			return at, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return 0, errPaused
		}
	}
}

// tryMark respects a pause, which is meant to hold the offset still.
func (repl *Replicator) tryMark(m logmark.Mark) (logmark.Time, error) {
	repl.mu.Lock()
	defer repl.mu.Unlock()
	switch state := repl.Admission.State(); {
	case !repl.leading || state.Replica:
		return 0, ErrNotMaster
	case state.WritesPaused():
		return 0, errPaused
	}
	return repl.Clock.Append(repl.Log, m), nil
}
