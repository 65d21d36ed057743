package gossip

import (
	"cmp"
	"slices"
	"time"
)

// Link describes an open connection of a Channel.
type Link struct {
	// Peer is the id of the node at the other end.
	Peer string
	// Outgoing is set if this node dialled, and so sends.
	Outgoing bool
	Created  time.Time
	// Protocol is the version that the two nodes agreed on.
	Protocol int
	// Queued is the number of bytes that wait to be sent.
	Queued int
}

// Links lists the open connections of all channels, by peer and then by age.
func (b *Bus) Links() []Link {
	var links []Link
	for _, c := range b.openChannels() {
		links = c.appendLinks(links)
	}
	slices.SortFunc(links, func(p, q Link) int {
		return cmp.Or(cmp.Compare(p.Peer, q.Peer), p.Created.Compare(q.Created))
	})
	return links
}

func (c *Channel) appendLinks(links []Link) []Link {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, s := range c.senders {
		links = append(links, Link{Peer: id, Created: s.stream.opened, Protocol: int(s.stream.protocol)})
	}
	for id, l := range c.links {
		if State(l.state.Load()) == linkUp {
			l.mu.Lock()
			links = append(links, Link{Peer: id, Outgoing: true, Created: l.opened, Protocol: int(l.protocol), Queued: len(l.queue)})
			l.mu.Unlock()
		}
	}
	return links
}
