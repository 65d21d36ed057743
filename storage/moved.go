package storage

import (
	"time"

	"shoal/slots"
)

// Access is what an eviction policy knows of a key, in a form that means the same
// on another node, whatever its clock says.
type Access struct {
	// Counted says that N is the count of accesses, and not the seconds since the last.
	Counted bool
	N       uint32
}

// AccessOf returns that of a record from a snapshot, at a Unix millisecond.
func (k *Keyspace) AccessOf(r Record, now int64) Access {
	if c := k.counting.Load(); c != nil {
		return Access{true, uint32(c.count(r.flags, now))}
	}
	return Access{false, uint32(r.flags.idleSeconds(now))}
}

// SetAccess gives a key that of another node, unless the policy here keeps the other kind.
func (t *Tx) SetAccess(key []byte, a Access) {
	if a.Counted {
		t.SetFrequency(key, uint8(a.N))
	} else {
		t.SetIdle(key, time.Duration(a.N)*time.Second)
	}
}

// Evictable estimates the bytes that evicting every visible key, or every one that
// expires, would free. It stops once it has found enough. The Tx must hold no slot.
func (t *Tx) Evictable(volatile bool, enough int64) (size int64) {
	for _, d := range t.keyspace.inUse() {
		hidden := t.keyspace.hidden.Load()
		for id := d.next(0, hidden); id < slots.Count && size < enough; id = d.next(id+1, hidden) {
			t.Lock(id)
			if s := d.slot(id); !volatile || int(s.expiring.Load()) == s.table.Len() {
				size += int64(t.usage(s, fewKeys)) + s.coldSize()
			} else if s.expiring.Load() > 0 {
				size += t.expiringUsage(s)
			}
			t.Unlock()
		}
	}
	return size
}

// expiringUsage judges the keys of a locked slot that expire by a sample.
func (t *Tx) expiringUsage(s *slot) (size int64) {
	t.sampleExpiring(s)
	for _, word := range t.scanned {
		e := entryAt(t.keyspace.heap(s.id), word.Ref())
		if size += int64(e.usage()); s.objectOf(e) != nil {
			size += int64(s.objectOf(e).Size())
		} else if e.isStub() {
			size += int64(e.stub().size())
		}
	}
	return size * int64(s.expiring.Load()) / int64(max(1, len(t.scanned)))
}
