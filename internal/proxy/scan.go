package proxy

import (
	"slices"
	"strconv"
	"time"

	"shoal/internal/commands/members"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// page is one SCAN under way.
type page struct {
	client   *client
	cursor   members.ShardsCursor
	options  [][]byte
	deadline time.Duration
	tries    int
}

func (c *client) scan(call call) error {
	cursor, err := members.ParseCursor(call.args[1])
	if err != nil || cursor>>members.CursorBits != 0 {
		return engine.Error("ERR invalid cursor")
	}
	p := &page{client: c, cursor: members.ShardsCursor(cursor), deadline: c.loop.Now + c.loop.proxy.options.Timeout}
	for _, arg := range call.args[2:] {
		p.options = append(p.options, slices.Clone(arg))
	}
	p.fetch()
	return nil
}

var clusterInfo = resp.AppendCommand(nil, "CLUSTER", "INFO")

// fetch asks the owner of the cursor's slot. A node scans whatever slots it has, and
// never redirects, so a page counts only if the node had the proxy's map before and after.
func (p *page) fetch() {
	c, l := p.client, p.client.loop
	m, slot := l.routes, p.cursor.Slot()
	master := m.Master(slot)
	start := p.cursor.For(master)
	confirm := func(then func()) {
		r := c.askVersion(slot)
		if p.tries > quickTries {
			r.setback = &setback{deadline: p.deadline, notBefore: l.Now + retryEvery}
		}
		c.gather(func(j *join) {
			switch info := j.replies[0]; {
			case info.Failed():
				c.emit(info)
			case l.routes == m && j.served == master && versionIn(info) == m.Version:
				l.current[master] = true
				then()
			default:
				p.again(master)
			}
		}, r)
	}
	scan := func() {
		args := append([][]byte{[]byte("SCAN"), strconv.AppendUint(nil, start, 10)}, p.options...)
		c.ask(c.request(resp.AppendCommand(nil, args...), slot, keyless), func(found resp.Frame) {
			if found.Failed() {
				c.emit(found)
			} else {
				confirm(func() { p.write(found, m.RunEnd(slot), master) })
			}
		})
	}
	if l.current[master] {
		scan()
	} else {
		confirm(scan)
	}
}

func (p *page) again(master string) {
	c, l := p.client, p.client.loop
	delete(l.current, master)
	l.proxy.watcher.Nudge(master)
	if p.tries++; l.Now < p.deadline {
		p.fetch()
	} else {
		c.emit(errorReply("TRYAGAIN The slot map keeps changing; send the same cursor again"))
	}
}

// write passes on the keys before the slot end. The node's later slots come after those of other nodes.
func (p *page) write(found resp.Frame, end slots.Slot, master string) {
	_, parts := found.Members()
	stop := uint64(parts.Next().Int())
	next := members.CursorFrom(master, stop)
	if stop == 0 || next.Slot() >= end {
		next = members.CursorAt(end)
	}
	w, count := p.client.compose(), 0
	for _, keys := parts.Next().Members(); len(keys) > 0; {
		if key := keys.Next(); slots.Of(key.Text()) < end {
			w.Buf, count = append(w.Buf, key...), count+1
		}
	}
	w.PageAt(0, uint64(next), count)
	p.client.emit(w.Buf)
}
