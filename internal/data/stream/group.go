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
	// byTime holds Pending in the order of Oldest. It is nil until that is first needed.
	byTime *btree.BTreeG[*Delivery]
	// turns counts the deliveries ever made.
	turns    uint64
	released int
}

// Consumer is a member of a group. Its times are in Unix milliseconds.
type Consumer struct {
	Name string
	// Seen is its last attempt to read or claim, and Active its last success or Unknown.
	Seen, Active int64
	Pending      PendingList
}

// Delivery is an entry that was delivered and not yet acknowledged. It is replaced, and never changed.
type Delivery struct {
	ID ID
	// Owner is nil, and Time 0, once the entry has been released.
	Owner       *Consumer
	Time, Count int64
	// turn orders the deliveries of one millisecond.
	turn uint64
}

// OwnerName is empty for an entry that has been released.
func (d *Delivery) OwnerName() string {
	if d.Owner == nil {
		return ""
	}
	return d.Owner.Name
}

func (d *Delivery) before(other *Delivery) bool {
	if (d.Owner == nil) != (other.Owner == nil) {
		return d.Owner == nil
	}
	return d.Time < other.Time || d.Time == other.Time && d.turn < other.turn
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
	s.undo.save(change{kind: addedGroup, group: g})
	s.groupBytes += groupSize + len(name)
	return g
}

// RemoveGroup removes a group.
func (s *Stream) RemoveGroup(g *Group) {
	for c := range g.Consumers() {
		s.groupBytes -= consumerSize + len(c.Name)
	}
	s.groupBytes -= groupSize + len(g.Name) + pendingSize*g.Pending.Len()
	s.released -= g.released
	s.groups.Delete(g.Name)
	s.undo.save(change{kind: removedGroup, group: g})
}

func (g *Group) copyTo(s *Stream) {
	group := s.AddGroup(g.Name, g.LastID, g.Read)
	for c := range g.Consumers() {
		consumer := group.AddConsumer(c.Name, c.Seen)
		consumer.Active = c.Active
		for d := range c.Pending.From(ID{}) {
			group.put(&Delivery{d.ID, consumer, d.Time, d.Count, d.turn})
		}
	}
	group.turns = g.turns
	for d := range g.Released() {
		group.Assign(d.ID, nil, 0, d.Count)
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
	g.stream.undo.save(change{kind: addedConsumer, group: g, consumer: c})
	g.stream.groupBytes += consumerSize + len(name)
	return c
}

// Touch sets when a consumer was last seen and active.
func (g *Group) Touch(c *Consumer, seen, active int64) {
	g.stream.undo.save(change{kind: touched, consumer: c, numbers: [2]int64{c.Seen, c.Active}})
	c.Seen, c.Active = seen, active
}

// MoveTo replaces LastID and Read.
func (g *Group) MoveTo(last ID, read int64) {
	g.stream.undo.save(change{kind: moved, group: g, id: g.LastID, numbers: [2]int64{g.Read}})
	g.LastID, g.Read = last, read
}

// RemoveConsumer removes a consumer and its deliveries.
func (g *Group) RemoveConsumer(c *Consumer) {
	for d := c.Pending.Last(); d != nil; d = c.Pending.Last() {
		g.Acknowledge(d.ID)
	}
	g.stream.groupBytes -= consumerSize + len(c.Name)
	g.consumers.Delete(c.Name)
	g.stream.undo.save(change{kind: removedConsumer, group: g, consumer: c})
}

// Assign makes an entry pending for a consumer, and for no other. With a nil consumer it releases the entry.
func (g *Group) Assign(id ID, c *Consumer, time, count int64) *Delivery {
	g.turns++
	d := &Delivery{id, c, time, count, g.turns}
	g.put(d)
	return d
}

func (g *Group) put(d *Delivery) {
	old, replaced := g.Pending.tree.Set(d)
	if g.stream.undo.save(change{kind: changedPending, group: g, id: d.ID, delivery: old}); replaced {
		g.unlink(old)
	}
	if g.stream.groupBytes += pendingSize; d.Owner != nil {
		d.Owner.Pending.tree.Set(d)
	} else {
		g.released++
		g.stream.released++
		g.index()
	}
	if g.byTime != nil {
		g.byTime.Set(d)
	}
}

// unlink follows a delivery's removal from Pending.
func (g *Group) unlink(d *Delivery) {
	if g.stream.groupBytes -= pendingSize; d.Owner != nil {
		d.Owner.Pending.tree.Delete(d)
	} else {
		g.released--
		g.stream.released--
	}
	if g.byTime != nil {
		g.byTime.Delete(d)
	}
}

// Acknowledge ends the delivery of an entry, and reports whether there was one.
func (g *Group) Acknowledge(id ID) bool {
	d, found := g.Pending.tree.Delete(&Delivery{ID: id})
	if found {
		g.stream.undo.save(change{kind: changedPending, group: g, id: id, delivery: d})
		g.unlink(d)
	}
	return found
}

func (g *Group) index() {
	if g.byTime == nil {
		g.byTime = btree.NewBTreeGOptions((*Delivery).before, btree.Options{NoLocks: true})
		for d := range g.Pending.From(ID{}) {
			g.byTime.Set(d)
		}
	}
}

// Oldest yields the released deliveries, and then the others from the longest idle on.
// It may build an index, so the stream must be open for changing.
func (g *Group) Oldest() iter.Seq[*Delivery] {
	g.index()
	return g.byTime.Scan
}

// ReleasedCount returns the number of deliveries that have no owner.
func (g *Group) ReleasedCount() int { return g.released }

// Released yields the deliveries that have no owner, in the order of their release.
func (g *Group) Released() iter.Seq[*Delivery] {
	return func(yield func(*Delivery) bool) {
		if g.released > 0 {
			g.byTime.Scan(func(d *Delivery) bool { return d.Owner == nil && yield(d) })
		}
	}
}

// unread reports whether some group has yet to be given an entry.
func (s *Stream) unread(id ID) bool {
	for g := range s.Groups() {
		if g.LastID.Less(id) {
			return true
		}
	}
	return false
}

// Awaited reports whether some group has yet to read or to acknowledge an entry.
func (s *Stream) Awaited(id ID) bool {
	for g := range s.Groups() {
		if g.LastID.Less(id) || g.Pending.Get(id) != nil {
			return true
		}
	}
	return false
}
