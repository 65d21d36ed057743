package lua

import "bytes"

// collector marks what a run can reach, and adds up its size.
type collector struct {
	*State
	size    int
	pending []Value
	weak    []*Table
}

// collect frees what the run cannot reach. Away from a safe point, Go may hold
// values that are new, and names that it has looked up.
func (s *State) collect(safe bool) {
	s.collections++
	c := collector{State: s}
	c.roots()
	if !safe {
		c.pins()
	}
	for len(c.pending) > 0 {
		last := len(c.pending) - 1
		v := c.pending[last]
		c.pending = c.pending[:last]
		c.visit(v, safe)
	}
	for _, t := range c.weak {
		c.prune(t)
	}
	s.threads.sweep(s, (*State).releaseThread) // first, as it closes upvalues
	s.upvalues.sweep(s, (*State).releaseUpvalue)
	s.closures.sweep(s, (*State).releaseClosure)
	s.tables.sweep(s, (*State).releaseTable)
	s.texts.sweep(s, (*State).releaseText)

	s.used, s.settled = c.size, min(s.settled, c.size)
	if held := max(s.used-s.exempt, s.allowance); safe && held < s.granted/2 && s.Host.Allow(held) {
		s.granted = held
	}
	s.setThreshold()
	s.setCeiling()
	if s.halt != nil {
		s.Halt(s.halt)
	}
}

// toil is Work for a collection, which can be parked but must be finished.
func (s *State) toil(steps int) {
	if s.steps -= steps; s.steps < 0 && s.halt == nil {
		s.steps, s.halt = pollSteps, s.Host.Poll()
	}
}

func (c *collector) roots() {
	c.stack(&c.callStack)
	c.entries(c.tables.items[globalsSlot], false, false)
	c.mark(c.thrown)
	c.mark(c.held)
	c.values(c.kept)
	for t := c.running; t != nil; t = t.resumer {
		c.mark(t.self)
	}
	for _, b := range c.buffers {
		c.size += cap(b.Bytes)
	}
}

func (c *collector) pins() {
	pin := func(tag uint64, slots []uint32) {
		for _, slot := range slots {
			c.mark(object(tag, slot))
		}
	}
	pin(tagText, c.texts.young[c.texts.pinned:])
	pin(tagTable, c.tables.young[c.tables.pinned:])
	pin(tagFunction, c.closures.young[c.closures.pinned:])
	pin(tagThread, c.threads.young[c.threads.pinned:])
	for _, slot := range c.upvalues.young[c.upvalues.pinned:] {
		c.upvalue(c.upvalues.items[slot])
	}
	c.values(c.names)
}

func (c *collector) mark(v Value) {
	news := false
	switch v.tag() {
	case tagName, tagText:
		if c.texts.reach(v.slot()) {
			t := c.texts.items[v.slot()]
			c.size += textSize + len(t.bytes)
			c.mark(t.name)
		}
	case tagTable:
		news = c.tables.reach(v.slot())
	case tagFunction:
		news = c.closures.reach(v.slot())
	case tagThread:
		news = c.threads.reach(v.slot())
	}
	if news {
		c.pending = append(c.pending, v)
	}
}

func (c *collector) values(values []Value) {
	for _, v := range values {
		c.toil(1)
		c.mark(v)
	}
}

func (c *collector) visit(v Value, safe bool) {
	switch c.toil(1); v.tag() {
	case tagTable:
		t := c.tables.items[v.slot()]
		c.size += t.size()
		var mode []byte
		if t.meta != nil {
			c.mark(t.meta.self)
			if m := t.meta.Field(events[eventMode]); m.IsString() && safe {
				mode, c.weak = c.Bytes(m), append(c.weak, t)
			}
		}
		c.entries(t, bytes.IndexByte(mode, 'k') >= 0, bytes.IndexByte(mode, 'v') >= 0)
	case tagFunction:
		fn := c.closures.items[v.slot()]
		c.size += closureSize + len(fn.upvalues)*valueSize
		c.values(fn.bound[:])
		for _, u := range fn.upvalues {
			c.upvalue(u)
		}
		if fn.proto != nil {
			c.proto(fn.proto)
		}
	case tagThread:
		c.size += threadSize
		c.stack(&c.threads.items[v.slot()].saved)
	}
}

// entries marks a table's. A string is never weak.
func (c *collector) entries(t *Table, weakKeys, weakValues bool) {
	for cursor, key, value := t.Next(0); key != Nil; cursor, key, value = t.Next(cursor) {
		if c.toil(1); !weakKeys || key.IsString() {
			c.mark(key)
		}
		if !weakValues || value.IsString() {
			c.mark(value)
		}
	}
}

// prune removes the entries of a weak table whose key or value is about to be freed.
func (c *collector) prune(t *Table) {
	for i, v := range t.array {
		if c.unreached(v) {
			t.array[i] = Nil
		}
	}
	for i := range t.nodes {
		if n := &t.nodes[i]; c.unreached(n.key) || c.unreached(n.value) {
			n.value = Nil
		}
	}
}

func (c *collector) unreached(v Value) bool {
	switch v.tag() {
	case tagTable:
		return c.tables.status[v.slot()] != reached
	case tagFunction:
		return c.closures.status[v.slot()] != reached
	case tagThread:
		return c.threads.status[v.slot()] != reached
	}
	return false
}

func (c *collector) upvalue(u *upvalue) {
	if c.upvalues.reach(u.slot) {
		c.size += upvalueSize
		c.mark(*u.value)
	}
}

func (c *collector) proto(p *proto) {
	if p.collection == c.collections {
		return
	}
	p.collection = c.collections
	c.size += p.size
	c.values(p.constants)
	for _, inner := range p.inner {
		c.proto(inner)
	}
}

func (c *collector) stack(st *callStack) {
	if st.frame == nil {
		return
	}
	top := st.top
	if p := st.frame.proto; p != nil {
		top = max(top, st.frame.base+p.registers)
	}
	c.size += len(st.stack)*valueSize + st.frames*frameSize
	c.values(st.stack[:top])
	clear(st.stack[top:])
	for u := st.open; u != nil; u = u.below {
		c.upvalue(u)
	}
}
