package crossshard

import (
	"context"
	"sync/atomic"
	"time"

	"shoal/internal/engine/twophase"
	"shoal/internal/replication/replog"
)

// Stats are a node's figures. Each thing is counted by one node, so their sums are the cluster's.
type Stats struct {
	// Commits and Aborts count the attempts that have ended at this home, and Retries
	// those of Aborts whose request was run again.
	Commits, Aborts, Retries int64
	// InDoubt and KeptOutcomes are in the ledger now. They are 0 on a replica.
	InDoubt, KeptOutcomes int64
	// OldestInDoubt is how long the first of InDoubt has waited.
	OldestInDoubt time.Duration
}

type tally struct{ commits, aborts, retries atomic.Int64 }

func (t *tally) ended(err error) {
	if err == nil {
		t.commits.Add(1)
	} else {
		t.aborts.Add(1)
	}
}

// Stats never waits for an attempt.
func (s *Service) Stats() Stats {
	stats := Stats{Retries: s.tally.retries.Load(), Aborts: s.tally.aborts.Load(), Commits: s.tally.commits.Load()}
	if s.Control.State().Replica {
		return stats
	}
	stats.KeptOutcomes = int64(len(s.Ledger.Outcomes()))
	for _, attempt := range s.InDoubt() {
		stats.InDoubt, stats.OldestInDoubt = stats.InDoubt+1, max(stats.OldestInDoubt, time.Since(attempt.Since))
	}
	return stats
}

// InDoubt returns the attempts whose outcome this node waits for. A replica leaves that to its master.
func (s *Service) InDoubt() []*twophase.InDoubt {
	if s.Control.State().Replica {
		return nil
	}
	return s.Ledger.InDoubt()
}

// AwaitGate returns once all that has been logged so far has passed the gate.
func (s *Service) AwaitGate(ctx context.Context) error {
	ticket := replog.Ticket{Era: s.Gate.Era(), After: s.Log.End()}
	s.Log.Flush()
	return s.Gate.Wait(ctx, ticket)
}
