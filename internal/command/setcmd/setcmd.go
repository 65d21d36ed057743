// Package setcmd has the commands of sets. It may import whatever a command
// family may.
package setcmd

import (
	"slices"

	"shoal/internal/command"
	"shoal/internal/value"
	"shoal/internal/value/set"
)

// Commands returns the family.
func Commands() []*command.Spec {
	specs := slices.Concat(memberCommands(), randomCommands(), algebraCommands())
	for _, spec := range specs {
		spec.Group = command.Sets
	}
	return specs
}

// read opens the set at a key. A missing one is empty.
func read(c *command.Call, key []byte, s *set.Set) error {
	v, _, err := c.Get(key, value.Set)
	s.Open(&v)
	return err
}

// edited is a set that is open for changes.
type edited struct {
	set.Set
	stored value.Value
}

func (s *edited) open(c *command.Call, key []byte) (err error) {
	s.stored, _, err = c.Edit(key, value.Set)
	s.Open(&s.stored)
	if s.stored.Object == nil {
		s.Allow(c.Keys.Heap(key), &c.Settings.Encodings)
	}
	return err
}

// save must follow any change.
func (s *edited) save(c *command.Call, event command.Event, key []byte) {
	if s.Len() == 0 {
		c.DeleteEmptied(event, key)
	} else {
		s.Store(&s.stored)
		c.Keys.Put(key, s.stored)
		c.Notify(event, key)
	}
	s.Release()
}

func writeMembers(c *command.Call, s *set.Set) {
	c.Reply.Set(s.Len())
	for member := range s.All() {
		c.Reply.Bulk(member)
	}
}
