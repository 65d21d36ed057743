package storage

import (
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
)

// Pin keeps a large value unchanged, so that it can be read without its slot's
// lock. The key's writers wait for it as for a snapshot: see Ready. Its readers
// and the slot's other keys do not.
type Pin struct {
	// Value is valid until Release.
	Value    value.Value
	keyspace *Keyspace
	object   *shared
}

// Pin returns nil unless the key's value takes more than size bytes, and is too
// large for a writer to copy. It also does for a value that Undo may change.
func (t *Tx) Pin(key []byte, size int) *Pin {
	at, o := t.objectAt(key)
	if o == nil || o.kept() || o.Size() <= max(size, smallObject) {
		return nil
	}
	pin := t.keyspace.pin(o)
	at.entry.read(&pin.Value, o)
	return pin
}

func (k *Keyspace) pin(o *shared) *Pin {
	o.users.Add(1)
	k.snapshots.pins.Add(1)
	return &Pin{keyspace: k, object: o}
}

func (t *Tx) objectAt(key []byte) (at position, o *shared) {
	if t.search(&at, t.slotOf(key), index.HashOf(key), key); at.word != nil {
		o = at.slot.objectOf(at.entry)
	}
	return at, o
}

// Release ends the pin. It is called once.
func (p *Pin) Release() {
	p.keyspace.release(p.object)
	p.keyspace.snapshots.pins.Add(-1)
	p.keyspace.snapshots.progress.Fire()
}
