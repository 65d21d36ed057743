// Package setcmd has the commands of sets. It may import whatever a command
// family may.
package setcmd

import (
	"slices"

	"shoal/internal/data/set"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

// Commands returns the family.
func Commands() []*engine.Spec {
	specs := slices.Concat(memberCommands(), randomCommands(), algebraCommands())
	for _, spec := range specs {
		spec.Group = engine.Sets
	}
	return specs
}

// read opens the set at a key. A missing one is empty.
func read(c *engine.Call, key []byte, s *set.Set) error {
	v, _, err := c.Get(key, value.Set)
	s.Open(&v)
	return err
}

// edited is a set that is open for changes.
type edited struct {
	set.Set
	stored value.Value
}

func (s *edited) open(c *engine.Call, key []byte) (err error) {
	s.stored, _, err = c.Edit(key, value.Set)
	s.Open(&s.stored)
	if s.stored.Object == nil {
		s.Allow(c.Keys.Heap(key), &c.Settings.Encodings)
	}
	return err
}

// save must follow any change.
func (s *edited) save(c *engine.Call, event engine.Event, key []byte) {
	if s.Len() == 0 {
		c.DeleteEmptied(event, key)
	} else {
		s.Store(&s.stored)
		c.Keys.Put(key, s.stored)
		c.Notify(event, key)
	}
	s.Release()
}

func writeMembers(c *engine.Call, s *set.Set) {
	c.Reply.Set(s.Len())
	for member := range s.All() {
		c.Reply.Bulk(member)
	}
}
