package proxy

import (
	"errors"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/internal/commands/trackingcmd"
	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/tracking"
	"shoal/internal/wire/resp"
)

// A tracking client has a feed with tracking on at each master, under one name. Its requests take
// the usual links, each after a command that gives that name. So the node that has a key tracks it,
// whichever node the request went to.
//
// An invalidation and a reply thus come by different links, in either order. Two things make up for that:
// one that may have overtaken a read's reply is sent again after it, and the client
// hears of its own writes from the proxy, before their replies. It may hear twice, which no cache minds.

const (
	// maxRepeats bounds the invalidations that wait to be sent again. Past it, one of all keys replaces them.
	maxRepeats = 1024
	readBits   = 1 << 14
)

// tracker is a client's CLIENT TRACKING.
type tracker struct {
	feed
	// options is nil until the masters have taken the first.
	options *tracking.Options
	label   clients.TrackingLabel
	// usual and excepted go before a request: the second if CLIENT CACHING covers it.
	usual, excepted []byte
	name            string

	// lastRead is when it last sent a request whose reply it may keep, and read has a bit for the keys of all those.
	lastRead time.Duration
	read     [readBits / 64]uint64
	repeats  []invalidation
	// outbox has this round's invalidations for the client that they are redirected to.
	outbox []invalidation
}

// invalidation is of some keys, or with nil of all.
type invalidation struct {
	keys []string
	at   time.Duration
}

func trackingVerbs() map[string]verb {
	return map[string]verb{
		"client|tracking": {run: (*client).track, alone: true},
		"client|caching":  {run: own((*client).sayCaching)},
		"client|getredir": {run: own(func(c *client, _ call, w *resp.Writer) error { w.Int(c.trackingLabel().Redirection()); return nil })},
		"client|trackinginfo": {run: own(func(c *client, _ call, w *resp.Writer) error {
			trackingcmd.WriteInfo(w, c.trackingLabel(), c.trackingOptions(), c.modes&cachingSaid != 0)
			return nil
		})},
	}
}

func (c *client) trackingOptions() *tracking.Options {
	if c.tracker == nil {
		return nil
	}
	return c.tracker.options
}

func (c *client) trackingLabel() clients.TrackingLabel {
	if c.tracker == nil {
		return clients.TrackingLabel{}
	}
	return c.tracker.label
}

func (c *client) sayCaching(call call, w *resp.Writer) error {
	err := trackingcmd.CheckCaching(c.trackingOptions(), call.args[2])
	if w.OK(); err == nil && c.sequel == nil {
		c.modes |= cachingSaid
	}
	return err
}

func (c *client) newTracker() *tracker {
	t := &tracker{name: strconv.FormatUint(rand.Uint64()|1, 10)} //nolint:gosec // the runtime's generator cannot be foreseen
	t.feed = c.newFeed(t.told)
	t.shifted = func() { t.invalidate(nil) } // nobody was listening at the one, or will be at the other
	t.usual = resp.AppendCommand(nil, "CLIENT", "TRACKING", "FOR", t.name)
	t.excepted = resp.AppendCommand(nil, "CLIENT", "TRACKING", "FOR", t.name, "CACHING")
	return t
}

func (c *client) stopTracking() {
	if t := c.tracker; t != nil {
		t.close()
		t.flush(true)
		c.tracker = nil
		c.modes &^= cachingSaid
	}
}

func (c *client) track(call call) error {
	p := c.loop.proxy
	asked, err := trackingcmd.Parse(call.args, func(id int64) bool { return p.client(id) != nil }, false)
	switch {
	case err != nil:
		return err
	case engine.Is(call.args[2], "OFF"):
		c.stopTracking()
		c.answer(replyOK)
		return nil
	case !engine.Is(call.args[2], "ON"):
		return engine.ErrSyntax
	case !c.loop.routes.Spans:
		return errors.New("CLIENT TRACKING works through the proxy once every node of the cluster is upgraded")
	case len(c.loop.masters) == 0:
		return errNoSlots
	}
	o, err := asked.Options(c.trackingOptions())
	if err != nil {
		return err
	}
	if c.tracker == nil {
		c.tracker = c.newTracker()
	}
	t := c.tracker
	t.onMasters(t.command(o, asked.Prefixes), func(failure resp.Frame) {
		switch {
		case failure == nil:
			t.adopt(o, asked.Redirect)
			c.emit(replyOK)
			return
		case t.options == nil:
			c.stopTracking()
		default:
			c.missed() // some masters may have taken the new options
		}
		c.emit(failure)
	})
	return nil
}

// command gives a master the options, and adds those prefixes.
func (t *tracker) command(o *tracking.Options, prefixes []string) []string {
	args := []string{"CLIENT", "TRACKING", "ON", "NAME", t.name}
	if o.Mode != tracking.Default {
		args = append(args, [...]string{tracking.OptIn: "OPTIN", tracking.OptOut: "OPTOUT", tracking.Broadcast: "BCAST"}[o.Mode])
	}
	if o.NoLoop {
		args = append(args, "NOLOOP")
	}
	if !slices.Contains(prefixes, "") { // which is what none means, and covers the others
		for _, prefix := range prefixes {
			args = append(args, "PREFIX", prefix)
		}
	}
	return args
}

func (t *tracker) adopt(o *tracking.Options, redirect int64) {
	t.flush(false)
	t.options, t.opening = o, t.command(o, o.Prefixes)
	t.label = clients.TrackingLabel{On: true, Broadcast: o.Mode == tracking.Broadcast, Redirect: redirect}
	if t.follow(); t.client.sequel != nil {
		t.invalidate(nil) // the transaction's reads have run already
	}
}

// mark is called before a request is sent for the first time.
func (t *tracker) mark(r *request) {
	c, o, spec := t.client, t.options, t.client.loop.lastSpec
	// After CLIENT HELP, a node would let the name cover the next request too, which is another client's.
	if o == nil || r.lane != masterLane || r.feed != nil || r.as != nil || spec != nil && spec.Name == "HELP" {
		return
	}
	said := c.modes&cachingSaid != 0
	reads := spec == nil || spec.Flags&engine.Write == 0
	remembered := reads && (o.Mode == tracking.Default || o.Mode == tracking.OptIn && said || o.Mode == tracking.OptOut && !said)
	if remembered || reads && o.Mode == tracking.Broadcast {
		t.lastRead = c.loop.Now
	}
	if remembered {
		for _, key := range c.keysOf(r) {
			word, bit := t.bitOf(key)
			*word |= bit
		}
	}
	if remembered || o.NoLoop && r.traits&writes != 0 {
		if r.prefix = t.usual; said {
			r.prefix = t.excepted
		}
	}
}

func (t *tracker) bitOf(key []byte) (word *uint64, bit uint64) {
	hash := maphash.Bytes(t.client.loop.seed, key) % readBits
	return &t.read[hash/64], 1 << (hash % 64)
}

// mayKeep reports whether the client may have a copy of a key.
func (t *tracker) mayKeep(key []byte) bool {
	if t.options.Mode == tracking.Broadcast {
		return slices.ContainsFunc(t.options.Prefixes, func(prefix string) bool { return strings.HasPrefix(string(key), prefix) })
	}
	word, bit := t.bitOf(key)
	return *word&bit != 0
}

// wrote comes before the reply to the client's own write.
func (t *tracker) wrote(r *request) {
	if t.options == nil || t.options.NoLoop || t.label.Redirect != 0 || r.traits&publishes != 0 {
		return
	}
	var stale []string
	for spec, args := range t.client.commandsOf(r.data) {
		if spec.Flags&engine.Write != 0 && len(spec.Keys) == 0 { // a flush
			t.invalidate(nil)
			return
		}
		if spec.Flags&engine.Write == 0 && spec.Flags&(engine.Script|engine.ReadOnly) != engine.Script {
			continue
		}
		for _, key := range spec.AppendKeys(nil, args) {
			if t.mayKeep(key) {
				stale = append(stale, string(key))
			}
		}
	}
	if stale != nil {
		t.invalidate(stale)
	}
}

// told takes what a master sends.
func (t *tracker) told(_ *link, frame resp.Frame) (reply bool) {
	if !frame.Is('>') {
		return true
	}
	_, parts := frame.Members()
	parts.Next()
	var keys []string
	for _, list := parts.Next().Members(); len(list) > 0; {
		keys = append(keys, string(list.Next().Text()))
	}
	t.invalidate(keys)
	return false
}

func (t *tracker) invalidate(keys []string) {
	c := t.client
	message := invalidation{keys, c.loop.Now}
	switch {
	case t.options == nil || c.closed:
		return
	case t.label.Redirect != 0:
		t.outbox = append(t.outbox, message)
		c.activate()
		return
	case !t.awaitsReplyFrom(t.lastRead):
	case len(t.repeats) < maxRepeats:
		t.repeats = append(t.repeats, message)
	default:
		t.repeats = append(t.repeats[:0], invalidation{nil, message.at})
	}
	c.tell(keys, false)
}

// awaitsReplyFrom reports whether a request that came by that time has yet to be answered. One that blocks does not count.
func (t *tracker) awaitsReplyFrom(at time.Duration) bool {
	c := t.client
	return c.sequel != nil || c.queue.size > 0 && c.queue.at(0).began <= at && c.queue.at(0).traits&blocks == 0
}

// tell gives a client an invalidation, if its protocol has a way.
func (c *client) tell(keys []string, redirected bool) {
	switch {
	case c.closed:
	case c.identity.resp3:
		c.push(trackingcmd.Push(keys))
	case redirected && c.subscriber != nil:
		c.push(trackingcmd.Message(keys))
	}
}

// flush sends the repeats whose turn has come, or all, and hands the outbox over.
func (t *tracker) flush(all bool) {
	c := t.client
	for len(t.repeats) > 0 && (all || !t.awaitsReplyFrom(t.repeats[0].at)) {
		c.tell(t.repeats[0].keys, false)
		t.repeats = t.repeats[1:]
	}
	outbox := t.outbox
	if t.outbox = nil; outbox == nil {
		return
	}
	if target := c.loop.proxy.client(t.label.Redirect); target != nil {
		target.loop.Post(func() {
			for _, message := range outbox {
				target.tell(message.keys, true)
			}
		})
	} else if t.label.Broken = true; c.identity.resp3 {
		c.push(trackingcmd.Broken(t.label.Redirect))
	}
}

// abandon comes before the client is closed for what it may have missed. Whoever
// gets its invalidations is closed too, since that is the connection that it watches.
func (t *tracker) abandon() {
	t.invalidate(nil)
	t.flush(false)
	if target := t.client.loop.proxy.client(t.label.Redirect); target != nil {
		target.loop.Post(target.missed)
	}
}
