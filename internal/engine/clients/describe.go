package clients

import (
	"cmp"
	"fmt"
	"time"

	"shoal/internal/engine/pubsub"
)

// Describe returns a client's line in CLIENT LIST. It has all of Redis 7.2's
// fields, in order, because client libraries parse them.
func (c *Client) Describe(now time.Time) string {
	s := c.Status()
	remote, local := c.Remote.String(), c.Local.String()
	if s.UnixSocket != "" {
		remote, local = s.UnixSocket+":0", s.UnixSocket+":0"
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=-1 name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d "+
		"qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=0 omem=%d tot-mem=%d events=r "+
		"cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s",
		c.ID, remote, local, s.Name, now.Sub(c.Created)/time.Second, now.Sub(s.LastActive)/time.Second, c.flags(s), s.DB,
		c.Subscriber.Count(pubsub.Channel), c.Subscriber.Count(pubsub.Pattern), c.Subscriber.Count(pubsub.Shard), s.Queued,
		s.Input, s.QueuedBytes, s.Output, s.Input+s.QueuedBytes+s.Output,
		cmp.Or(s.LastCommand, "NULL"), s.User.Name(), s.Tracking.Redirection(), Protocol(s.RESP3), s.LibName, s.LibVersion)
}

func (c *Client) flags(s Status) string {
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
