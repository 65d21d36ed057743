package crossshard

import (
	"shoal/internal/base/database"
	"shoal/slots"
)

// Pack is Send for a write in RESP whose reply is not needed. Neighbours travel as one
// step. What stays at the home does not count towards MaxBytes, so that any value fits.
func (a *Attempt) Pack(slot slots.Slot, db database.ID, keys [][]byte, record []byte) {
	shard, found := a.routes.OwnerOf(slot)
	if !found {
		_ = a.fail(errUnassigned)
	}
	if a.err != nil {
		return
	}
	a.transaction.meet(slot, db, keys)
	p := a.partOn(shard)
	if n := len(p.queued); n == 0 || !p.queued[n-1].Packed || p.queued[n-1].DB != db {
		p.queued = append(p.queued, &Step{DB: db, Args: make([][]byte, 1), Packed: true})
	}
	records := &p.queued[len(p.queued)-1].Args[0]
	if *records = append(*records, record...); !a.isHome(p) {
		a.count(record)
	}
}
