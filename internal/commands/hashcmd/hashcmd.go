// Package hashcmd has the commands of hashes. It may import whatever a command
// family may.
package hashcmd

import (
	"slices"

	"shoal/internal/data/hash"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

// Commands returns the family.
func Commands() []*engine.Spec {
	specs := slices.Concat(reads(), writes(), expiries(), getsAndSets())
	for _, spec := range specs {
		spec.Group = engine.Hashes
	}
	return specs
}

// read opens the hash at the command's key. A missing one is empty.
func read(c *engine.Call, h *hash.Hash) error {
	v, _, err := c.Get(c.Args[1], value.Hash)
	h.OpenAt(&v, c.Present())
	return err
}

// edited is the hash at the command's key, open for changes.
type edited struct {
	hash.Hash
	stored value.Value
}

// open first reaps those of the command's fields that are past their time, so that the log
// has their deletion before it has the command. They are every step-th argument.
func (h *edited) open(c *engine.Call, fields [][]byte, step int) (err error) {
	h.stored, _, err = c.Edit(c.Args[1], value.Hash)
	if h.Open(&h.stored); h.stored.Form == value.Extended && h.reap(c, fields, step) {
		return h.open(c, nil, step)
	}
	if h.Packed() {
		h.Allow(c.Keys.Heap(c.Args[1]), &c.Settings.Encodings)
	}
	return err
}

func (h *edited) reap(c *engine.Call, fields [][]byte, step int) (some bool) {
	if c.Replaying() || !h.Packed() && h.CountPast(c.Keys.Now) == 0 {
		return false
	}
	var past [][]byte
	for i := 0; i < len(fields); i += step {
		if r := h.Find(fields[i]); r != nil && r.Past(c.Keys.Now) {
			h.Delete(fields[i])
			past = append(past, fields[i])
		}
	}
	if len(past) > 0 {
		h.Store(&h.stored)
		c.Keys.Reaped(c.Args[1], h.stored, past)
	}
	return len(past) > 0
}

// save must follow any change.
func (h *edited) save(c *engine.Call, event engine.Event) {
	if h.Len() == 0 {
		c.DeleteEmptied(event, c.Args[1])
	} else {
		h.Store(&h.stored)
		c.Keys.Put(c.Args[1], h.stored)
		c.Notify(event, c.Args[1])
	}
	h.Release()
}
