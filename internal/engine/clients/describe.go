package clients

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"shoal/internal/engine/pubsub"
)

// Listing is what CLIENT LIST knows of a client at one moment, on a node or on a proxy.
type Listing struct {
	ID            int64
	Remote, Local netip.AddrPort
	Created       time.Time
	Status
	UserName                          string
	Channels, Patterns, ShardChannels int
}

// Listing is safe on any goroutine.
func (c *Client) Listing() Listing {
	s := c.Status()
	return Listing{
		ID: c.ID, Remote: c.Remote, Local: c.Local, Created: c.Created, Status: s, UserName: s.User.Name(),
		Channels: c.Subscriber.Count(pubsub.Channel), Patterns: c.Subscriber.Count(pubsub.Pattern), ShardChannels: c.Subscriber.Count(pubsub.Shard),
	}
}

// Describe is that of the client's Listing.
func (c *Client) Describe(now time.Time) string {
	l := c.Listing()
	return l.Describe(now)
}

// Subscribed reports whether the client listens to anything.
func (l *Listing) Subscribed() bool { return l.Channels+l.Patterns+l.ShardChannels > 0 }

// Describe returns a client's line in CLIENT LIST. It has all of Redis 7.4's fields, in
// order, because client libraries parse them. Some refuse Valkey's capa, so only a client
// that has declared one shows it.
func (l *Listing) Describe(now time.Time) string {
	capa := ""
	if l.Capabilities() != "" {
		capa = " capa=" + l.Capabilities()
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=0 omem=%d tot-mem=%d events=r "+
		"cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s tot-net-in=%d tot-net-out=%d tot-cmds=%d",
		l.ID, l.Address(l.Remote), l.Address(l.Local), cmp.Or(l.FD, -1), l.Name, now.Sub(l.Created)/time.Second, now.Sub(l.LastActive)/time.Second, l.Flags(), capa, l.DB,
		l.Channels, l.Patterns, l.ShardChannels, l.Queued, l.Watched,
		l.Input, l.QueuedBytes, l.Output, l.Input+l.QueuedBytes+l.Output,
		cmp.Or(l.LastCommand, "NULL"), l.UserName, l.Tracking.Redirection(), Protocol(l.RESP3), l.LibName, l.LibVersion,
		l.Traffic.In, l.Traffic.Out, l.Traffic.Commands)
}

// Address spells one of the client's addresses as CLIENT LIST does.
func (l Labels) Address(a netip.AddrPort) string {
	if l.UnixSocket != "" {
		return l.UnixSocket + ":0"
	}
	return a.String()
}

// Capabilities returns the letters of what the client has declared with CLIENT CAPA.
func (s Status) Capabilities() string {
	if s.Redirects {
		return "r"
	}
	return ""
}

// Flags returns the letters of CLIENT LIST.
func (l *Listing) Flags() string {
	s := &l.Status
	var letters []byte
	for _, flag := range []struct {
		letter byte
		set    bool
	}{{'O', s.Monitor}, {'S', s.Replica}, {'M', s.Master}, {'P', l.Subscribed()}, {'x', s.Queued >= 0}, {'b', s.Parked},
		{'t', s.Tracking.On}, {'R', s.Tracking.Broken}, {'B', s.Tracking.Broadcast}, {'d', s.Doomed},
		{'r', s.ReadOnly}, {'U', s.UnixSocket != ""}, {'e', s.NoEvict}, {'T', s.NoTouch}} {
		if flag.set {
			letters = append(letters, flag.letter)
		}
	}
	if len(letters) == 0 {
		return "N"
	}
	return string(letters)
}

// Protocol returns the number of a version of RESP.
func Protocol(resp3 bool) int {
	if resp3 {
		return 3
	}
	return 2
}
