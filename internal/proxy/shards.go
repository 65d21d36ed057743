package proxy

import (
	"bytes"
	"slices"

	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func shardVerbs() map[string]verb {
	all := func(t traits, merge merger) verb {
		return verb{alone: true, traits: t, run: func(c *client, call call) error {
			data := bytes.Clone(call.raw)
			c.catchUp(func() { c.broadcast(data, t, c.merging(merge, nil)) })
			return nil
		}}
	}
	// One on all keys goes to a home, if the nodes can be one.
	whole := func(t traits, merge merger) verb {
		v := all(t, merge)
		each := v.run
		v.alone, v.queued, v.traits = false, true, t|spans|roams
		v.aloneIf = func(c *client, _ [][]byte) bool { return !c.loop.routes.Spans }
		v.run = func(c *client, call call) error {
			if c.loop.routes.Spans {
				return c.forward(call)
			}
			return each(c, call)
		}
		return v
	}
	flush := all(writes, first)
	flushEach := flush.run
	flush.run = func(c *client, call call) error { c.loop.forgetScripts(); return flushEach(c, call) }
	// Those about a running script cannot ask first, since it may hold up the shared link.
	urgent := func(t traits, finish func(*client) func(*join)) verb {
		return verb{alone: true, run: func(c *client, call call) error { c.broadcast(call.raw, t|patient, finish(c)); return nil }}
	}
	kill := urgent(writes, func(c *client) func(*join) { return c.firstKill })
	anywhere := verb{run: (*client).forward}
	return map[string]verb{
		"dbsize": whole(0, sum), "keys": whole(patient, concatenate), "randomkey": whole(0, anyKey),
		"flushall": whole(writes|patient, first), "flushdb": whole(writes|patient, first), "swapdb": whole(writes|patient, first),
		"scan": {run: (*client).scan, alone: true, queued: true, traits: spans | roams},

		// Loading a script twice is the same as once, so it can be repeated as a read is.
		"script|load": all(0, first), "script|exists": all(0, everywhere), "script|flush": flush,
		"script|show": all(0, first), "script|kill": kill,
		"function|load": all(writes, first), "function|delete": all(writes, first), "function|flush": all(writes, first),
		"function|restore": all(writes, first), "function|list": anywhere, "function|dump": anywhere,
		"function|stats": urgent(0, func(c *client) func(*join) { return c.merging(busiest, nil) }), "function|kill": kill,

		"pubsub|shardchannels": all(0, concatenate), "pubsub|shardnumsub": all(0, sumOfPairs),

		"time": {run: (*client).forward, queued: true}, "acl|whoami": anywhere, "config|get": anywhere,
		"command": anywhere, "command|count": anywhere, "command|docs": anywhere, "command|info": anywhere, "command|list": anywhere,
		"command|getkeys": anywhere, "command|getkeysandflags": anywhere,
	}
}

const errNoSlots engine.Error = "CLUSTERDOWN No node of the cluster has any slot"

// forShards returns a request for the master of each shard that has slots. If there is none, it answers the client.
func (c *client) forShards(data []byte, t traits) (parts []*request) {
	for _, slot := range c.loop.routes.Samples() {
		parts = append(parts, c.request(data, slot, t|keyless))
	}
	if len(parts) == 0 {
		c.emit(errorReply(engine.ErrorText(errNoSlots)))
	}
	return parts
}

// broadcast sends a request to those masters.
func (c *client) broadcast(data []byte, t traits, finish func(*join)) {
	c.gather(finish, c.forShards(data, t)...)
}

// catchUp calls then once the map is as new as each master's is now, or answers with
// an error. No redirection would tell a command for all shards that it has missed one.
func (c *client) catchUp(then func()) {
	l := c.loop
	deadline, wanted := l.Now+l.proxy.options.Timeout, int64(0)
	var ask func(again bool)
	ask = func(again bool) {
		parts := c.forShards(nil, 0)
		for i, r := range parts {
			if parts[i] = c.askVersion(r.slot); again {
				parts[i].setback = &setback{deadline: deadline, notBefore: l.Now + retryEvery}
			}
		}
		c.gather(func(j *join) {
			for _, info := range j.replies {
				if info.Failed() {
					c.emit(info)
					return
				}
				if !again {
					wanted = max(wanted, versionIn(info))
				}
			}
			switch {
			case l.routes.Version >= wanted:
				then()
			case l.Now < deadline:
				l.proxy.watcher.Nudge("")
				ask(true)
			default:
				c.emit(errorReply("TRYAGAIN The proxy's slot map is out of date, so the command was not sent"))
			}
		}, parts...)
	}
	ask(false)
}

// firstKill says NOTBUSY only if every shard does.
func (c *client) firstKill(j *join) {
	telling := slices.IndexFunc(j.replies, func(r resp.Frame) bool { return !r.Failed() })
	if telling < 0 {
		telling = slices.IndexFunc(j.replies, func(r resp.Frame) bool { return !bytes.HasPrefix(r, []byte("-NOTBUSY")) })
	}
	c.emit(j.replies[max(0, telling)])
}
