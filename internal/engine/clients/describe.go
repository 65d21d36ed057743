package clients

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"shoal/internal/engine/pubsub"
)

// Describe returns a client's line in CLIENT LIST. It has all of Redis 7.4's fields, in
// order, because client libraries parse them. Some refuse Valkey's capa, so only a client
// that has declared one shows it.
func (c *Client) Describe(now time.Time) string {
	s, capa := c.Status(), ""
	if s.Capabilities() != "" {
		capa = " capa=" + s.Capabilities()
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=0 omem=%d tot-mem=%d events=r "+
		"cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s tot-net-in=%d tot-net-out=%d tot-cmds=%d",
		c.ID, s.Address(c.Remote), s.Address(c.Local), cmp.Or(s.FD, -1), s.Name, now.Sub(c.Created)/time.Second, now.Sub(s.LastActive)/time.Second, c.Flags(s), capa, s.DB,
		c.Subscriber.Count(pubsub.Channel), c.Subscriber.Count(pubsub.Pattern), c.Subscriber.Count(pubsub.Shard), s.Queued, s.Watched,
		s.Input, s.QueuedBytes, s.Output, s.Input+s.QueuedBytes+s.Output,
		cmp.Or(s.LastCommand, "NULL"), s.User.Name(), s.Tracking.Redirection(), Protocol(s.RESP3), s.LibName, s.LibVersion,
		s.Traffic.In, s.Traffic.Out, s.Traffic.Commands)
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

// Flags returns the letters of CLIENT LIST for one of the client's statuses.
func (c *Client) Flags(s Status) string {
	var letters []byte
	for _, flag := range []struct {
		letter byte
		set    bool
	}{{'O', s.Monitor}, {'S', s.Replica}, {'M', s.Master}, {'P', c.Subscriber.Any()}, {'x', s.Queued >= 0}, {'b', s.Parked},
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
