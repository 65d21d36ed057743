package rdb

import (
	"crypto/sha1" //nolint:gosec // Valkey's digest is made of SHA-1, and guards nothing
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"

	"shoal/internal/data/value"
	"shoal/storage"
)

// Digest sums up data as Valkey's DEBUG DIGEST does, whatever its encoding and
// order. Of an expiry it tells only that there is one. The zero Digest stands
// for no data.
type Digest [sha1.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// xor adds p such that order does not matter.
func (d *Digest) xor(p []byte) {
	sum := sha1.Sum(p) //nolint:gosec // see the import
	subtle.XORBytes(d[:], d[:], sum[:])
}

// mix adds p such that order matters.
func (d *Digest) mix(p []byte) {
	d.xor(p)
	*d = sha1.Sum(d[:]) //nolint:gosec // see the import
}

func (d *Digest) mixNumber(n uint32) {
	var b [4]byte
	d.mix(binary.BigEndian.AppendUint32(b[:0], n))
}

func (d *Digest) addValue(v value.Value) {
	c := codecs[v.Type]
	d.mixNumber(c.number)
	c.digest(d, v)
	if v.ExpireAt != 0 {
		d.xor([]byte("!!expire!!"))
	}
}

// DigestAll returns the digest of the keyspace, with the keys that are past
// their time. tx must hold every slot.
func DigestAll(tx *storage.Tx) Digest {
	var all Digest
	empty := true
	visitAll(tx, func(key []byte, v value.Value) {
		if empty {
			const database = 0
			all.mixNumber(database)
			empty = false
		}
		var d Digest
		d.mix(key)
		d.addValue(v)
		all.xor(d[:])
	})
	return all
}

// DigestKey returns the digest of a key's value, even past its time, or zero if
// there is none. tx must hold its slot.
func DigestKey(tx *storage.Tx, key []byte) (d Digest) {
	defer keepExpired(tx)()
	if v, found := tx.Peek(key); found {
		d.addValue(v)
	}
	return d
}
