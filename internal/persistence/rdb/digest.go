package rdb

import (
	"shoal/internal/base/database"
	"shoal/internal/data"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/topology"
	"shoal/storage"
)

// Digest sums up data as Valkey's DEBUG DIGEST does.
type Digest = datatype.Digest

func addValue(d *Digest, v value.Value) {
	t := data.Of(v.Type)
	d.MixNumber(t.Number)
	t.Digest(d, v)
	if v.ExpireAt != 0 {
		d.Xor([]byte("!!expire!!"))
	}
}

// DigestAll returns the digest of every database, with the keys that are past
// their time. tx must hold every slot. The digest is void if tx then has a Fault.
func DigestAll(tx *storage.Tx) Digest {
	var all Digest
	next := database.ID(0) // the first whose number has yet to be mixed in
	visitAll(tx, func(r storage.Record) {
		if r.DB == 0 && string(r.Key) == topology.StandbyKey { // so that a standby's digest is its source's
			return
		}
		if r.DB >= next {
			all.MixNumber(uint32(r.DB))
			next = r.DB + 1
		}
		var d Digest
		d.Mix(r.Key)
		addValue(&d, r.Value)
		all.Xor(d[:])
	})
	return all
}

// DigestKey returns the digest of a key's value, even past its time, or zero if
// there is none. tx must hold its slot.
func DigestKey(tx *storage.Tx, key []byte) (d Digest) {
	defer keepExpired(tx)()
	if v, found := tx.Peek(key); found {
		addValue(&d, v)
	}
	return d
}

// DigestValue returns the digest of a value without its expiry.
func DigestValue(v value.Value) (d Digest) {
	v.ExpireAt = 0
	addValue(&d, v)
	return d
}
