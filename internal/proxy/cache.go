package proxy

import (
	"shoal/internal/base/database"
	"shoal/internal/proxy/hotkeys"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// reader is who may be given a cached reply.
type reader struct {
	identity *identity
	db       database.ID
}

// readThroughCache answers from the cache, or sends a read of a hot key by the
// lane whose node tells of changes. A cold key takes the usual one.
func (c *client) readThroughCache(slot slots.Slot, call call, usual lane) {
	l := c.loop
	stamp := l.proxy.writes.Stamp(slot)
	found, hot := l.cache.Get(hotkeys.Read[reader]{Reader: reader{c.identity, c.db}, Key: call.args[1], Request: call.raw, Stamp: stamp, At: l.Now})
	if found != nil {
		l.stats.cacheHits++
		c.answer(found)
		return
	}
	l.stats.cacheMisses++
	r := c.request(call.raw, slot, call.traits)
	if r.lane, r.stamp = usual, stamp; hot {
		r.lane = cacheLane
	}
	c.submit(r)
}

// remember caches a reply from the cacheLane, and returns it in the client's protocol.
func (c *client) remember(r *request, frame resp.Frame) resp.Frame {
	l := c.loop
	if !c.identity.resp3 {
		l.converted = frame.AppendRESP2(l.converted[:0])
		frame = l.converted
	}
	if !frame.Failed() {
		_, args := resp.Frame(r.data).Members()
		args.Next()
		l.cache.Put(hotkeys.Read[reader]{Reader: reader{c.identity, c.db}, Key: args.Next().Text(), Request: r.data, Stamp: r.stamp, At: r.began}, frame)
	}
	return frame
}

// invalidate takes a message of tracking.
func (l *loop) invalidate(push resp.Frame) {
	_, parts := push.Members()
	parts.Next()
	list := parts.Next()
	if list.Null() {
		l.cache.Clear()
	}
	for _, keys := list.Members(); len(keys) > 0; {
		l.cache.Invalidate(keys.Next().Text())
	}
}

// noteWrite outdates what a write may have changed, before its client hears of it.
func (c *client) noteWrite(r *request) {
	switch p := c.loop.proxy; {
	case p.writes == nil || r.traits&publishes != 0:
	case r.traits&(keyless|roams) != 0:
		p.writes.NoteAll()
	case r.traits&spans != 0:
		for _, key := range c.keysOf(r) {
			p.writes.Note(slots.Of(key))
		}
	default:
		p.writes.Note(r.slot)
	}
}
