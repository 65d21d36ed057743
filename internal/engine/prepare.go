package engine

import "shoal/slots"

// Prepare looks up the commands of a batch, and starts to load their keys.
func (w *Worker) Prepare(batch []Request) { w.prepare(w.port.offered, batch) }

func (w *Worker) prepare(table *Table, batch []Request) {
	w.LogGroup()
	w.places, w.batch = w.places[:0], batch
	for i := range batch {
		r := &batch[i]
		if len(r.Args) == 0 {
			continue
		}
		if r.spec, r.err = table.Find(r.Args); r.err == nil && r.spec.firstKey > 0 {
			place := w.engine.Keyspace.Locate(r.DB, r.Args[r.spec.firstKey])
			r.slot, w.places = place.Slot, append(w.places, place)
		} else if r.err == nil && r.spec.Flags&Script != 0 {
			w.locateDeclared(r)
		}
	}
	w.engine.Keyspace.Prefetch(w.places)
	for len(batch) > 0 {
		batch = batch[w.prefetchMembers(batch):]
	}
}

// prefetchMembers looks at the leading requests that name members of one
// collection, and returns how many it has dealt with. That needs the slot's
// lock, which pays only if there are several.
func (w *Worker) prefetchMembers(batch []Request) int {
	const worthwhile = 4
	w.members = w.members[:0]
	for i := range batch {
		r := &batch[i]
		if r.err != nil || r.spec == nil || r.spec.Member == 0 || r.spec.Member >= len(r.Args) || string(r.Args[1]) != string(batch[0].Args[1]) {
			break
		}
		w.members = append(w.members, r.Args[r.spec.Member])
	}
	if len(w.members) >= worthwhile && w.tx.TryLock(batch[0].slot) {
		w.tx.DB = batch[0].DB
		w.tx.PrefetchMembers(batch[0].Args[1], w.members)
		w.tx.Unlock()
	}
	return max(1, len(w.members))
}

// findSlot stands in for Prepare, for a request that comes in no batch and has its spec.
func (r *Request) findSlot() {
	if r.spec.firstKey > 0 {
		r.slot = slots.Of(r.Args[r.spec.firstKey])
	}
}
