package proxy

import (
	"cmp"

	"shoal/internal/wire/resp"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

// gather submits requests whose replies make one. Without any, finish is not called.
func (c *client) gather(finish func(*join), parts ...*request) {
	j := &join{replies: make([]resp.Frame, 0, len(parts)), finish: finish, partial: len(parts) > 1 && parts[0].traits&writes != 0}
	for _, r := range parts {
		r.join = j
		c.submit(r)
	}
}

// ask submits a request, and has then take its reply.
func (c *client) ask(r *request, then func(resp.Frame)) {
	c.gather(func(j *join) { then(j.replies[0]) }, r)
}

// anySlot is the slot for a request that any master can answer. It avoids those that are known to be out.
func (c *client) anySlot() slots.Slot {
	l, slot := c.loop, slots.Slot(0)
	for ; slot < slots.Count; slot = l.routes.RunEnd(slot) {
		if master := l.routes.Master(slot); master != "" && l.outages[master] == nil && !l.routes.Nodes[master].Failed {
			return slot
		}
	}
	return 0
}

var asking = resp.AppendCommand(nil, "ASKING")

// send puts a request on a link, if its turn has come and one can take it.
func (c *client) send(r *request) progress {
	if r.traits&writes != 0 && c.aside > 0 || r.leased() && (c.inTurn > 0 && !r.unordered() || !r.takePermit()) {
		return mustWait
	}
	k := c.linkFor(r)
	if k == nil || !k.ready || k.Out.Unsent() > maxLinkOutput {
		return noLink
	}
	if !r.unordered() && r.traits&blocks == 0 {
		if c.inTurn > 0 && !c.mayFollow(k) {
			return mustWait
		}
		if c.inTurn, c.via, c.era, r.ordered = c.inTurn+1, nil, c.loop.era, true; k.keepsOrder() {
			c.via = k
		}
	}
	r.skip, r.refusal = r.leading, nil
	if r.prefix != nil {
		k.write(r.prefix)
		r.skip++
	}
	if r.setback != nil && r.setback.asking {
		k.write(asking)
		r.skip++
	}
	k.write(r.data)
	if k.expect(r); r.traits&blocks == 0 {
		c.sent++
	}
	if r.lane.aside() {
		c.aside++
	}
	return went
}

// linkFor returns the link that a request should take, which may still be connecting, or nil.
func (c *client) linkFor(r *request) *link {
	id, m, db := cmp.Or(r.as, c.identity), c.loop.routes, r.database()
	shard := m.Owners[r.slot]
	if r.lane == masterLane && r.setback == nil && r.traits&(patient|subscribes|spans) == 0 && shard != slotmap.NoShard {
		if k := id.masters[shard]; k == nil || k.closed || k.db != db {
			id.masters[shard] = id.link(linkKey{m.Master(r.slot), masterLane, db})
		}
		return id.masters[shard]
	}
	if r.lane.aside() {
		// Another lane is only ever a shortcut. Its link connects for a later request.
		if k := c.asideLink(r); k != nil && k.ready && k.Out.Unsent() <= maxLinkOutput {
			return k
		}
		r.lane = masterLane
	}
	switch address := r.address(); {
	case r.ifLost != nil:
		return r.lease
	case address == "":
		c.loop.noteOutage("", c.loop.Now, "no node has the slot")
		c.loop.proxy.watcher.Nudge("")
		return nil
	case r.traits&subscribes != 0:
		return r.feed.link(address)
	case r.leased():
		key := linkKey{address, leaseLane, db}
		if r.traits&spans != 0 {
			key.lane = spanLane
		}
		if r.lease != nil && (r.lease.closed || r.lease.linkKey != key) {
			r.lease.giveBack()
			r.lease = nil
		}
		if r.lease == nil {
			r.lease = id.lend(key)
		}
		return r.lease
	default:
		return id.link(linkKey{address, r.lane, db})
	}
}

func (c *client) asideLink(r *request) *link {
	m := c.loop.routes
	if r.setback != nil || m.Owners[r.slot] == slotmap.NoShard {
		return nil
	}
	switch readers := m.Readers[m.Owners[r.slot]]; {
	case r.lane == cacheLane:
		return c.identity.link(linkKey{m.Master(r.slot), cacheLane, c.db})
	case len(readers) > 0:
		// One client stays with one replica, so that its reads do not go back in time.
		turn := int(c.id) / len(c.loop.proxy.loops)
		return c.identity.link(linkKey{readers[turn%len(readers)], replicaLane, c.db})
	}
	return nil
}

// address is that of the node that a request goes to next, or "".
func (r *request) address() string {
	if r.node != "" {
		return r.node
	}
	if r.setback != nil && r.setback.target != "" {
		return r.setback.target
	}
	return r.client.loop.routes.Master(r.slot)
}

// release gives up the request's lease and its permit.
func (r *request) release() {
	if r.lease != nil && r.ifLost == nil {
		r.lease.giveBack()
	}
	r.lease = nil
	r.returnPermit()
}

// land notes that a request is no longer on a link.
func (c *client) land(r *request) {
	if r.traits&blocks == 0 {
		c.sent--
	}
	if r.lane.aside() {
		c.aside--
	}
	if r.ordered {
		c.inTurn, r.ordered = c.inTurn-1, false
	}
	c.activate()
}

// finish gives a request its reply. The caller must call deliver.
func (c *client) finish(r *request, frame resp.Frame) {
	r.state = done
	if r.traits&writes != 0 {
		c.writing--
		c.noteWrite(r)
		if c.noteWritten(r); c.tracker != nil {
			c.tracker.wrote(r)
		}
	}
	if r.lease != nil || r.home != nil {
		if r.traits&watches != 0 && !frame.Failed() && r.ifLost == nil {
			c.watch.link, r.lease = r.lease, nil
		}
		r.release()
	}
	c.loop.stats.observe(r, c.loop.Now)
	c.replySize = max(len(frame), c.replySize-c.replySize/8)
	if r.join == nil && r == c.queue.at(0) {
		c.noteBatch(r.began)
		c.emit(frame)
	} else {
		r.reply = append(r.reply, frame...)
		c.early += len(frame)
	}
}

// deliver writes the replies whose turn has come.
func (c *client) deliver() {
	for c.queue.size > 0 && c.queue.at(0).state == done {
		r := c.queue.pop()
		c.buffered -= len(r.data)
		c.noteBatch(r.began)
		if j := r.join; j == nil {
			c.early -= len(r.reply)
			c.emit(r.reply)
		} else if j.add(r) {
			c.early -= j.size
			j.finish(j)
		}
		c.loop.recycle(r)
	}
	c.Active = c.loop.Now
	if c.unread() > maxBuffered && !c.closed && c.overflows() {
		c.Close()
	}
}
