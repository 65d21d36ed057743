package storage

// Step is one round of Each: it emits the next hundred kilobytes or so of keys,
// or one large value, and then does as Collect. Between steps the snapshot holds
// up only the writers whom Collect would let go on.
func (snap *Snapshot) Step(emit func(Record) error) (done bool, err error) {
	done = snap.scan(&snap.own)
	if snap.flushed.Load() {
		snap.release(&snap.own)
		return false, ErrFlushed
	}
	if err := snap.drain(&snap.own, emit); err != nil {
		return false, err
	}
	return done, snap.Collect(emit)
}

// Collect emits the old values that writers have handed over, and no others. A
// caller that is in no hurry for the next Step calls it meanwhile.
func (snap *Snapshot) Collect(emit func(Record) error) error {
	snap.mu.Lock()
	snap.own, snap.backlog = snap.backlog, snap.own
	snap.mu.Unlock()
	if snap.abandoned.Load() { // the backlog may have been dropped
		snap.release(&snap.own)
		return ErrFlushed
	}
	return snap.drain(&snap.own, emit)
}
