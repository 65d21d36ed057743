package proxy

import (
	"cmp"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/commands/connectioncmd"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/clients"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/resp"
)

// inquiry is a CLIENT command about other clients. It goes to every loop and, from a node's
// proxy, to those of the other nodes. By then a node has allowed it and found it well formed.
type inquiry struct {
	Args [][]byte `json:"args"`
	Self int64    `json:"self"`
}

// findings are what an inquiry brings back.
type findings struct {
	Lines  []listed `json:"lines,omitempty"`
	Closed int      `json:"closed,omitempty"`
	// Blocked has the connections that wait at nodes for the client that is to be unblocked.
	Blocked []blockedAt `json:"blocked,omitempty"`
}

type listed struct {
	ID   int64  `json:"id"`
	Line string `json:"line"`
}

type blockedAt struct {
	Node string `json:"node"`
	ID   int64  `json:"id"`
}

// unused is an id, or an age in seconds, that no client has. With it a command does nothing but show whether the user may run it.
var unused = []byte(strconv.FormatInt(math.MaxInt64, 10))

func inquiryVerbs() map[string]verb {
	return map[string]verb{
		"client|list":    {run: (*client).list, alone: true},
		"client|kill":    {run: (*client).kill, alone: true},
		"client|unblock": {run: (*client).unblock, alone: true},
		"client|pause":   {run: (*client).pauseClients, alone: true},
		"client|unpause": {run: (*client).unpauseClients, alone: true},
	}
}

func (l *loop) allClients() iter.Seq[*client] { return eventloop.All[*client](l.Loop) }

// client returns the one with that id, or nil. Only its loop may touch more of it than which that is.
func (p *Proxy) client(id int64) *client {
	found, _ := p.clients.Load(id)
	c, _ := found.(*client)
	return c
}

// visit has each loop call do in turn, and waits for that. A loop must not call it.
func (p *Proxy) visit(do func(*loop)) {
	for _, l := range p.loops {
		done := make(chan struct{})
		if l.Post(func() { do(l); close(done) }) {
			<-done
		}
	}
}

// await keeps the client's turn while work runs off the loop, and calls then on it.
func (c *client) await(work, then func()) {
	l, r := c.loop, c.newRequest(0, keyless)
	r.state, r.join = sent, &join{replies: make([]resp.Frame, 0, 1), finish: func(*join) { then() }}
	c.queue.push(r)
	l.proxy.running.Go(func() {
		work()
		l.Post(func() {
			if !c.closed {
				r.state = done
				c.deliver()
				c.activate()
			}
		})
	})
}

// ifAllowed sends a node a form of the client's command that does nothing, and calls then unless that is refused.
func (c *client) ifAllowed(harmless []byte, then func()) {
	r := c.request(harmless, c.anySlot(), keyless|anyMaster)
	r.lane = nodeLane
	c.ask(r, func(verdict resp.Frame) {
		if verdict.Failed() {
			c.emit(verdict)
		} else {
			then()
		}
	})
}

// inquire makes an inquiry of a call, if a node allows its harmless form.
func (c *client) inquire(call call, harmless []byte, then func(inquiry, *findings)) {
	p, q, found := c.loop.proxy, inquiry{Self: c.id}, new(findings)
	for _, arg := range call.args {
		q.Args = append(q.Args, slices.Clone(arg))
	}
	c.ifAllowed(harmless, func() {
		c.await(func() {
			p.visit(func(l *loop) { l.examine(q, found) })
			p.askPeers(q, found)
		}, func() { then(q, found) })
	})
}

func (p *Proxy) askPeers(q inquiry, found *findings) {
	question, err := json.Marshal(q)
	if p.host == nil || err != nil {
		return
	}
	for _, answer := range p.host.Peers.AskProxies(p.closing, question) {
		var more findings
		if json.Unmarshal(answer, &more) == nil {
			found.Lines, found.Closed, found.Blocked = append(found.Lines, more.Lines...), found.Closed+more.Closed, append(found.Blocked, more.Blocked...)
		}
	}
}

func (p *Proxy) answerPeer(question json.RawMessage) json.RawMessage {
	var q inquiry
	var found findings
	if json.Unmarshal(question, &q) == nil && len(q.Args) > 1 {
		if spec, err := p.table.Find(q.Args); err == nil && spec.Parent() != nil {
			p.visit(func(l *loop) { l.examine(q, &found) })
		}
	}
	answer, _ := json.Marshal(found) // it has only texts and numbers
	return answer
}

// query leaves it to a node to know the users and the databases.
func (q inquiry) query() connectioncmd.Query {
	return connectioncmd.Query{Args: q.Args, Self: q.Self, HasUser: func(string) bool { return true }, Databases: database.Max}
}

// examine does a loop's part of an inquiry.
func (l *loop) examine(q inquiry, found *findings) {
	switch word := q.Args[1]; {
	case engine.Is(word, "LIST"), engine.Is(word, "KILL"):
		l.examineMatching(q, engine.Is(word, "KILL"), found)
	case engine.Is(word, "UNBLOCK"):
		if id, _ := resp.ParseInt(q.Args[2]); id != q.Self {
			if c := l.proxy.client(id); c != nil && c.loop == l {
				found.Blocked = c.blockedAt()
			}
		}
	case engine.Is(word, "PAUSE"):
		if kind, duration, err := connectioncmd.ParsePause(q.Args); err == nil {
			l.extendPause(kind, duration)
		}
	case engine.Is(word, "UNPAUSE"):
		l.unpause()
	}
}

func (l *loop) examineMatching(q inquiry, kill bool, found *findings) {
	passes, err := q.query().Filter()
	if err != nil {
		return
	}
	now := time.Now()
	for c := range l.allClients() {
		switch listing := c.listing(now); {
		case !passes(&listing):
		case !kill:
			found.Lines = append(found.Lines, listed{c.id, listing.Describe(now)})
		case c.id == q.Self:
			c.leaving, found.Closed = true, found.Closed+1
		default:
			c.Close()
			found.Closed++
		}
	}
}

func (c *client) listing(now time.Time) clients.Listing {
	at := func(t time.Duration) time.Time { return now.Add(t - c.loop.Now) }
	l := clients.Listing{ID: c.id, Remote: c.remote, Local: c.local, Created: at(c.created), UserName: cmp.Or(c.identity.user, acl.DefaultName)}
	l.Labels = clients.Labels{
		Name: c.labels.name, LibName: c.labels.libName, LibVersion: c.labels.libVersion,
		NoEvict: c.noEvict.Load(), Monitor: c.monitor != nil, Tracking: c.trackingLabel(), FD: c.FD,
	}
	if c.local.Port() == 0 {
		settings := c.loop.proxy.settings()
		l.UnixSocket = settings.Path(settings.UnixSocket)
	}
	l.Progress = clients.Progress{LastActive: at(c.Active), Queued: -1, Input: len(c.In.Pending), Output: c.unread()}
	l.RESP3, l.NoTouch, l.Redirects, l.DB = c.identity.resp3, c.identity.noTouch, c.labels.redirects, c.db
	l.Traffic, l.Parked = c.traffic, c.paused || c.queue.size > 0 && c.blocked()
	if l.Traffic.Out = int64(c.Out.Sent()); c.last != nil {
		l.LastCommand = c.last.FullName()
	}
	if t := c.transaction; t != nil {
		l.Queued, l.QueuedBytes = t.commands+len(t.sequel.places), t.size()
	}
	if c.watch != nil {
		l.Watched, l.Doomed = 1, c.watch.link != nil && c.watch.link.closed
	}
	if s := c.subscriber; s != nil {
		l.Channels, l.Patterns, l.ShardChannels = s.counts[channel], s.counts[pattern], s.counts[shardChannel]
	}
	return l
}

// matchingNobody returns a call of LIST or KILL with a last filter that no client passes.
func matchingNobody(call call) ([]byte, error) {
	q := inquiry{Args: call.args}.query()
	if q.ByAddress() {
		return resp.AppendCommand(nil, "CLIENT", "KILL", "ID", string(unused)), nil
	}
	_, err := q.Filter()
	return resp.AppendCommand(nil, slices.Concat(call.args, [][]byte{[]byte("MAXAGE"), unused})...), err
}

func (c *client) list(call call) error {
	harmless, err := matchingNobody(call)
	if err != nil {
		return err
	}
	c.inquire(call, harmless, func(_ inquiry, found *findings) {
		slices.SortFunc(found.Lines, func(a, b listed) int { return cmp.Compare(a.ID, b.ID) })
		var text strings.Builder
		for _, client := range found.Lines {
			text.WriteString(client.Line + "\n")
		}
		w := c.compose()
		w.Text(text.String())
		c.emit(w.Buf)
	})
	return nil
}

func (c *client) kill(call call) error {
	harmless, err := matchingNobody(call)
	if err != nil {
		return err
	}
	c.inquire(call, harmless, func(q inquiry, found *findings) {
		w := c.compose()
		if err := q.query().ReplyToKill(w, found.Closed); err != nil {
			w.Error(engine.ErrorText(err))
		}
		c.emit(w.Buf)
	})
	return nil
}

// blockedAt returns where a client's requests wait. Those links are not lent again,
// or an UNBLOCK that came too late would meet another client's request.
func (c *client) blockedAt() (places []blockedAt) {
	for i := range c.queue.size {
		if r := c.queue.at(i); r.traits&blocks != 0 && r.state == sent && r.lease != nil {
			r.lease.retired, places = true, append(places, blockedAt{r.lease.address, r.lease.id})
		}
	}
	return places
}

// unblock leaves it to the node, which alone knows whether the command has taken an element.
func (c *client) unblock(call call) error {
	if _, ok := resp.ParseInt(call.args[2]); !ok {
		return engine.ErrNotInteger
	}
	naming := func(args [][]byte, id []byte) []byte {
		return resp.AppendCommand(nil, slices.Concat(args[:2], [][]byte{id}, args[3:])...)
	}
	c.inquire(call, naming(call.args, unused), func(q inquiry, found *findings) {
		var parts []*request
		for _, place := range found.Blocked {
			// A client's password goes only to the nodes of the map.
			if _, known := c.loop.routes.Nodes[place.Node]; known {
				parts = append(parts, c.toNode(naming(q.Args, strconv.AppendInt(nil, place.ID, 10)), place.Node, len(parts)))
			}
		}
		if len(parts) == 0 {
			c.emit([]byte(":0\r\n"))
		}
		c.gather(c.merging(greatest, nil), parts...)
	})
	return nil
}
