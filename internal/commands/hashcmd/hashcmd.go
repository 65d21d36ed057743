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
	specs := slices.Concat(reads(), writes())
	for _, spec := range specs {
		spec.Group = engine.Hashes
	}
	return specs
}

// read opens the hash at the command's key. A missing one is empty.
func read(c *engine.Call, h *hash.Hash) error {
	v, _, err := c.Get(c.Args[1], value.Hash)
	h.Open(&v)
	return err
}

// edited is the hash at the command's key, open for changes.
type edited struct {
	hash.Hash
	stored value.Value
}

func (h *edited) open(c *engine.Call) (err error) {
	h.stored, _, err = c.Edit(c.Args[1], value.Hash)
	h.Open(&h.stored)
	if h.Packed() {
		h.Allow(c.Keys.Heap(c.Args[1]), &c.Settings.Encodings)
	}
	return err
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
