package crossshard

import (
	"context"
	"errors"
	"time"

	"shoal/internal/base/pulse"
)

// A backup has all of a transaction or none if, on each master, no branch is open or
// prepared from before that master's cut until every master has cut (rule 7). A transaction
// that is in one cut had begun all its branches by then. So each of them began before its
// master's hold, which saw it to its end.

const (
	// MaxCutHold bounds a hold. It is below patience, so that a request outlasts one.
	MaxCutHold = 2 * time.Second
	// maxDrain is how much of that the open attempts may take to end.
	maxDrain    = MaxCutHold / 2
	maxCutHolds = 16
)

// Why a master cannot be held for a cut.
var (
	ErrNotMaster = errors.New("this node is not a master that serves")
	ErrOpen      = errors.New("a transaction across shards is still running")
	ErrInDoubt   = errors.New("a transaction across shards is in doubt")
)

// HoldForCut keeps every branch from beginning, and returns once none is open or prepared.
// The hold ends at ReleaseCut, or after MaxCutHold.
func (s *Service) HoldForCut(ctx context.Context) (token uint64, err error) {
	if oldest := s.Ledger.Oldest(nil); oldest != nil && time.Since(oldest.Since) > maxDrain {
		return 0, ErrInDoubt // Others need not wait to find that out.
	}
	began, token := s.now(), s.seq.Add(1)
	s.lock()
	if len(s.cutHolds) >= maxCutHolds { // Those of tools that died. A live one tries again.
		clear(s.cutHolds)
	}
	s.cutHolds[token] = began + MaxCutHold
	s.unlock()
	for err = s.drained(); err != nil; err = s.drained() {
		if errors.Is(err, ErrNotMaster) || s.now()-began > maxDrain || pulse.Sleep(ctx, time.Millisecond) != nil {
			s.ReleaseCut(token)
			return 0, err
		}
	}
	return token, nil
}

func (s *Service) drained() error {
	s.lock()
	defer s.unlock()
	switch {
	case s.state.Replica || s.state.Loading:
		return ErrNotMaster
	case len(s.branches) > 0:
		return ErrOpen
	case s.Ledger.HasMarks():
		return ErrInDoubt
	}
	return nil
}

// ReleaseCut ends a hold, and reports whether no branch has begun since HoldForCut.
func (s *Service) ReleaseCut(token uint64) (lasted bool) {
	s.lock()
	defer s.unlock()
	_, lasted = s.cutHolds[token]
	delete(s.cutHolds, token)
	return lasted
}

// passesCuts reports whether a branch may begin. A hold that has run out is forgotten only
// then, so it still counts as having lasted where nothing came. It needs the lock.
func (s *Service) passesCuts(now time.Duration) bool {
	for _, until := range s.cutHolds {
		if now < until {
			return false
		}
	}
	clear(s.cutHolds)
	return true
}
