package simulation

import (
	"slices"
	"strings"
)

// finish ends the faults, expects the cluster to come to rest, and judges what the clients were told.
func (w *world) finish() {
	w.stormy, w.slow, w.misdirected, w.onStep, w.intercept = false, nil, 0, nil, nil
	if !w.advanceUntil(30*w.patience, func() bool { w.mend(); return w.isAtRest() }) {
		w.fail("the cluster does not come to rest")
	}
	w.advance(2 * w.timeout()) // for what is still in flight
	last := &request{keys: 1<<len(keyNames) - 1, writes: 1}
	w.committed.shards[w.committed.owners[0]].master.submit(last)
	if !w.advanceUntil(5*w.patience, func() bool { return last.outcome == answered && w.isAtRest() }) {
		w.fail("the cluster does not come to rest, or takes no request")
	}
	liveness := w.violation
	w.violation = nil
	if w.judge(w.values()); w.violation == nil {
		w.violation = liveness
	}
}

func (w *world) mend() {
	for _, n := range w.nodes {
		n.blind, n.stalled, n.unleased, n.paused = false, false, false, false
		n.start()
	}
	for shard := range w.committed.shards {
		w.replaceDead(shard)
	}
	// A home that had no outcome may be removed before it has been asked. That is for the operator.
	for _, n := range w.nodes {
		for _, attempt := range n.ledger.InDoubt() {
			if n.isCurrent() && w.committed.shards[shardOf(attempt.ID.Home)].master == nil {
				n.machine.Settle(attempt.ID, false)
			}
		}
	}
}

// isAtRest reports whether every doubt has ended, every outcome is forgotten, no lock is held and the replicas agree.
func (w *world) isAtRest() bool {
	return !w.moving && !slices.ContainsFunc(w.nodes, func(n *node) bool {
		master := w.committed.shards[n.shard].master
		return master != nil && (!master.isCurrent() || n.view != w.committed || !n.inSync || !n.ledger.Empty() ||
			len(n.attempts)+len(n.gated) > 0 || n.locks != [len(keyNames)]*branch{} || n.data != master.data)
	})
}

func (w *world) values() (values changes) {
	for key, owner := range w.committed.owners {
		values[key] = w.committed.shards[owner].master.data[key]
	}
	return values
}

// judge finds the order of each key's writes in its last value. A request comes after the writes
// that it saw and before the others, and after those that were answered before it was sent.
// One server could have given the results if that leaves no cycle.
func (w *world) judge(final changes) {
	before := make([][]*request, len(w.requests)+1)
	var ran []*request
	for _, r := range w.requests {
		if !w.hasRun(r, final) {
			continue
		}
		ran = append(ran, r)
		for key := range r.keys.all() {
			saw := r.saw[key]
			rest, found := strings.CutPrefix(final[key], saw)
			if !found || r.writes&(1<<key) != 0 && strings.IndexByte(rest, r.number) != 0 {
				w.fail("request %d saw %c as %v, which ends as %v", r.number, keyNames[key], []byte(saw), []byte(final[key]))
				return
			}
			if saw != "" {
				before[r.number] = append(before[r.number], w.requests[saw[len(saw)-1]-1])
			}
			if rest != "" && rest[0] != r.number {
				before[rest[0]] = append(before[rest[0]], r)
			}
		}
	}
	for _, r := range ran {
		for _, earlier := range ran {
			if earlier.outcome == answered && earlier.ended < r.began {
				before[r.number] = append(before[r.number], earlier)
			}
		}
	}
	if cycle := findCycle(ran, before); cycle != nil {
		w.fail("no order explains the requests %v", cycle)
	}
}

// hasRun reports whether a request counts. It must have written all its keys once, or none.
func (w *world) hasRun(r *request, final changes) bool {
	var wrote keySet
	for key, value := range final {
		switch strings.Count(value, string([]byte{r.number})) {
		case 0:
		case 1:
			wrote |= 1 << key
		default:
			w.fail("request %d wrote %c twice", r.number, keyNames[key])
		}
	}
	switch {
	case wrote != 0 && wrote != r.writes:
		w.fail("request %d is left in part: it wrote %06b of %06b", r.number, wrote, r.writes)
	case wrote != r.writes && r.outcome == answered:
		w.fail("request %d was acknowledged, and is lost", r.number)
	case wrote != 0 && r.outcome == refused:
		w.fail("request %d was refused, and has run", r.number)
	case r.outcome == refused:
		w.tally.refusals++
	case r.outcome == unanswered:
		w.tally.unknown++
	}
	return wrote != 0 || r.outcome == answered
}

// findCycle returns the numbers of a path that ends in a cycle, or nil.
func findCycle(requests []*request, before [][]*request) []byte {
	var path []byte
	var onPath, cleared [256]bool
	var loops func(r *request) bool
	loops = func(r *request) bool {
		if cleared[r.number] {
			return false
		}
		if path = append(path, r.number); onPath[r.number] {
			return true
		}
		if onPath[r.number] = true; slices.ContainsFunc(before[r.number], loops) {
			return true
		}
		path, cleared[r.number] = path[:len(path)-1], true
		return false
	}
	if slices.ContainsFunc(requests, loops) {
		return path
	}
	return nil
}
