package stream

import (
	"iter"

	"github.com/tidwall/btree"
)

// Estimates of what the Go heap holds, for Size.
const (
	groupSize    = 320
	consumerSize = 240
	pendingSize  = 80
)

// Group is a consumer group.
type Group struct {
	Name string
	// LastID is the last entry delivered, and Read its place among all that were
	// ever added, or Unknown.
	LastID  ID
	Read    int64
	Pending PendingList

	stream    *Stream
	consumers btree.Map[string, *Consumer]
}

// Consumer is a member of a group. Its times are in Unix milliseconds.
type Consumer struct {
	Name string
	// Seen is its last attempt to read or claim, and Active its last success or Unknown.
	Seen, Active int64
	Pending      PendingList
}

// Delivery is an entry that was delivered and not yet acknowledged.
type Delivery struct {
	ID ID
	// Owner is changed only by Group.Assign.
	Owner       *Consumer
	Time, Count int64
}

// PendingList holds deliveries in the order of their IDs.
type PendingList struct{ tree *btree.BTreeG[*Delivery] }

func newPendingList() PendingList {
	return PendingList{btree.NewBTreeGOptions(func(a, b *Delivery) bool { return a.ID.Less(b.ID) }, btree.Options{NoLocks: true})}
}

// Len returns the number of deliveries.
func (l PendingList) Len() int { return l.tree.Len() }

// Get returns the delivery of an entry, or nil.
func (l PendingList) Get(id ID) *Delivery {
	d, _ := l.tree.Get(&Delivery{ID: id})
	return d
}

// From yields the deliveries from an ID on. The list must not change meanwhile.
func (l PendingList) From(id ID) iter.Seq[*Delivery] {
	return func(yield func(*Delivery) bool) { l.tree.Ascend(&Delivery{ID: id}, yield) }
}

// Next returns the first delivery from an ID on, or nil.
func (l PendingList) Next(id ID) *Delivery {
	for d := range l.From(id) {
		return d
	}
	return nil
}

// Last returns the last delivery, or nil.
func (l PendingList) Last() *Delivery {
	d, _ := l.tree.Max()
	return d
}

// GroupCount returns the number of groups.
func (s *Stream) GroupCount() int {
	if s.groups == nil {
		return 0
	}
	return s.groups.Len()
}

// Groups yields the groups in the order of their names.
func (s *Stream) Groups() iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		if s.groups != nil {
			s.groups.Scan(func(_ string, g *Group) bool { return yield(g) })
		}
	}
}

// Group returns a group, or nil. The stream may be nil.
func (s *Stream) Group(name []byte) *Group {
	if s == nil || s.groups == nil {
		return nil
	}
	g, _ := s.groups.Get(string(name))
	return g
}

// AddGroup adds a group, whose name must be new.
func (s *Stream) AddGroup(name string, last ID, read int64) *Group {
	if s.groups == nil {
		s.groups = new(btree.Map[string, *Group])
	}
	g := &Group{Name: name, LastID: last, Read: read, Pending: newPendingList(), stream: s}
	s.groups.Set(name, g)
	s.groupBytes += groupSize + len(name)
	return g
}

// RemoveGroup removes a group.
func (s *Stream) RemoveGroup(g *Group) {
	for c := range g.Consumers() {
		s.groupBytes -= consumerSize + len(c.Name)
	}
	s.groupBytes -= groupSize + len(g.Name) + pendingSize*g.Pending.Len()
	s.groups.Delete(g.Name)
}

func (g *Group) copyTo(s *Stream) {
	group := s.AddGroup(g.Name, g.LastID, g.Read)
	for c := range g.Consumers() {
		consumer := group.AddConsumer(c.Name, c.Seen)
		consumer.Active = c.Active
		for d := range c.Pending.From(ID{}) {
			delivery := group.Assign(d.ID, consumer)
			delivery.Time, delivery.Count = d.Time, d.Count
		}
	}
}

// ConsumerCount returns the number of consumers.
func (g *Group) ConsumerCount() int { return g.consumers.Len() }

// Consumers yields the consumers in the order of their names.
func (g *Group) Consumers() iter.Seq[*Consumer] {
	return func(yield func(*Consumer) bool) {
		g.consumers.Scan(func(_ string, c *Consumer) bool { return yield(c) })
	}
}

// Consumer returns a consumer, or nil.
func (g *Group) Consumer(name []byte) *Consumer {
	c, _ := g.consumers.Get(string(name))
	return c
}

// AddConsumer adds a consumer, whose name must be new.
func (g *Group) AddConsumer(name string, now int64) *Consumer {
	c := &Consumer{Name: name, Seen: now, Active: Unknown, Pending: newPendingList()}
	g.consumers.Set(name, c)
	g.stream.groupBytes += consumerSize + len(name)
	return c
}

// RemoveConsumer removes a consumer and its deliveries.
func (g *Group) RemoveConsumer(c *Consumer) {
	for d := range c.Pending.From(ID{}) {
		g.Pending.tree.Delete(d)
	}
	g.stream.groupBytes -= consumerSize + len(c.Name) + pendingSize*c.Pending.Len()
	g.consumers.Delete(c.Name)
}

// Assign makes an entry pending for a consumer, and for no other. A new delivery has a count of 1.
func (g *Group) Assign(id ID, c *Consumer) *Delivery {
	d := &Delivery{ID: id, Owner: c, Count: 1}
	if old, replaced := g.Pending.tree.Set(d); replaced {
		old.Owner.Pending.tree.Delete(old)
		d.Time, d.Count = old.Time, old.Count
	} else {
		g.stream.groupBytes += pendingSize
	}
	c.Pending.tree.Set(d)
	return d
}

// Acknowledge ends the delivery of an entry, and reports whether there was one.
func (g *Group) Acknowledge(id ID) bool {
	d, found := g.Pending.tree.Delete(&Delivery{ID: id})
	if found {
		d.Owner.Pending.tree.Delete(d)
		g.stream.groupBytes -= pendingSize
	}
	return found
}
