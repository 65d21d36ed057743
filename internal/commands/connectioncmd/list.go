package connectioncmd

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/pubsub"
)

func info(c *engine.Call) error {
	describe(c, []*engine.Client{c.Client})
	return nil
}

func list(c *engine.Call) error {
	var clients []*engine.Client
	switch {
	case len(c.Args) == 2:
		clients = c.Engine.Clients.All()
	case len(c.Args) == 4 && c.Is(2, "TYPE"):
		ofType, err := parseType(c.Args[3])
		if err != nil {
			return err
		}
		clients = matching(c, ofType)
	case len(c.Args) > 3 && c.Is(2, "ID"):
		asked := map[int64]bool{}
		for i := 3; i < len(c.Args); i++ {
			id, err := c.Int(i)
			if err != nil {
				return engine.ErrSyntax
			}
			if id < 1 {
				return errClientID
			}
			asked[id] = true
		}
		clients = matching(c, func(client *engine.Client) bool { return asked[client.ID] })
	default:
		return engine.ErrSyntax
	}
	describe(c, clients)
	return nil
}

var errClientID = errors.New("client-id should be greater than 0")

// describe replies with a line for each client.
func describe(c *engine.Call, clients []*engine.Client) {
	now, own := time.Now(), c.Client.Status()
	c.Client.Publish(now, own.Input, own.Output)

	var text strings.Builder
	for _, client := range clients {
		text.WriteString(Describe(client, now) + "\n")
	}
	c.Reply.Text(text.String())
}

// Describe returns a client's line in CLIENT LIST. It has all of Redis 7.2's
// fields, in order, because client libraries parse them.
func Describe(client *engine.Client, now time.Time) string {
	s, last := client.Status(), "NULL"
	if s.LastCommand != nil {
		last = s.LastCommand.FullName()
	}
	remote, local := client.Remote.String(), client.Local.String()
	if s.UnixSocket != "" {
		remote, local = s.UnixSocket+":0", s.UnixSocket+":0"
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=-1 name=%s age=%d idle=%d flags=%s db=0 sub=%d psub=%d ssub=%d multi=%d "+
		"qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=0 omem=%d tot-mem=%d events=r "+
		"cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s",
		client.ID, remote, local, s.Name, now.Sub(client.Created)/time.Second, now.Sub(s.LastActive)/time.Second, flags(client, s),
		client.Subscriber.Count(pubsub.Channel), client.Subscriber.Count(pubsub.Pattern), client.Subscriber.Count(pubsub.Shard), s.Queued,
		s.Input, s.QueuedBytes, s.Output, s.Input+s.QueuedBytes+s.Output,
		last, s.User.Name(), s.Tracking.Redirection(), protocolNumber(s.RESP3), s.LibName, s.LibVersion)
}

func flags(client *engine.Client, s engine.Status) string {
	var letters []byte
	for _, flag := range []struct {
		letter byte
		set    bool
	}{{'O', s.Monitor}, {'S', s.Replica}, {'M', s.Master}, {'P', client.Subscriber.Any()}, {'x', s.Queued >= 0}, {'b', s.Parked},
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
