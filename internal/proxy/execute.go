package proxy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// This file takes a parsed command to its verb, and a command on keys to its slot.

const errNoAuth engine.Error = "NOAUTH Authentication required."

// execute starts a request, or reports false if that must wait until the earlier ones are answered.
func (c *client) execute(args [][]byte, raw []byte) bool {
	l := c.loop
	spec, err := l.proxy.table.Find(args)
	if spec != l.lastSpec {
		l.lastSpec, l.lastVerb = spec, l.proxy.table.verbs[spec]
	}
	v := l.lastVerb
	if v != nil && v.prompt != nil && !slices.ContainsFunc(args, func(arg []byte) bool { return engine.Is(arg, "BLOCK") }) {
		v = v.prompt
	}
	switch {
	case spec != nil && err != nil && spec.Name == "EXEC":
		return c.refuseExec(err)
	case spec != nil && err != nil:
	case spec == nil && (engine.Is(args[0], "POST") || engine.Is(args[0], "HOST:")):
		// A web page can make a browser send commands to loopback, as the body of a request.
		c.leaving, err = true, errors.New("This port does not speak HTTP")
	case c.parser.Unauthenticated && c.mustLogIn() && (v == nil || spec.Flags&engine.NoAuth == 0):
		err = errNoAuth
	case v == nil:
		c.explain(args, err)
		return true
	case c.subscriber != nil && !v.listening && !c.identity.resp3:
		err = fmt.Errorf("Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", spec.FullName())
	case l.pause.kind != admission.NoPause && c.heldBackBy(l.pause.kind, v):
		c.paused = true
		return false
	default:
		if v.scriptAt > 0 && !c.prepareScripts(v, args) {
			return false
		}
		queues := c.transaction != nil && !v.immediate
		if !queues && (v.alone || v.aloneIf != nil && v.aloneIf(c, args)) {
			if c.queue.size > 0 {
				return false
			}
			c.barrier = true
		}
		if raw[0] != '*' {
			raw = resp.AppendCommand(nil, args...)
		}
		if l.stats.commands[v.index]++; queues {
			err = c.enqueue(call{v, args, raw})
		} else if failure := v.run(c, call{v, args, raw}); failure != nil {
			c.refuse(failure)
		}
	}
	if err != nil {
		c.transaction.doom()
		c.refuse(err)
	}
	return true
}

// explain refuses a command that the proxy does not pass on. A node tells whether it exists at all.
func (c *client) explain(args [][]byte, unknown error) {
	c.transaction.doom()
	name := fmt.Sprintf("%.64s", args[0])
	if spec := c.loop.proxy.table.Command(args[0]); spec != nil && len(spec.Subcommands) > 0 && len(args) > 1 {
		name += fmt.Sprintf("|%.64s", args[1])
	}
	name = strings.ToLower(name)
	unsupported := errorReply(fmt.Sprintf("ERR '%s' does not work through the proxy; send it to a node of the cluster", name))
	switch {
	case name == "cluster" || name == "asking" || name == "readonly" || name == "readwrite":
		// Libraries know a standalone server by these words.
		c.refuse(errors.New("This instance has cluster support disabled"))
	case unknown == nil:
		c.answer(unsupported)
	default:
		c.ask(c.request(resp.AppendCommand(nil, "COMMAND", "INFO", name), c.anySlot(), keyless|anyMaster), func(info resp.Frame) {
			if _, found := info.Members(); found.Next().Is('*') {
				c.emit(unsupported)
			} else {
				c.emit(errorReply(engine.ErrorText(unknown)))
			}
		})
	}
}

// route returns the slot of a call's first key, and the traits that its keys give it.
func (c *client) route(call call) (slot slots.Slot, t traits, err error) {
	if call.oneKey {
		return slots.Of(call.args[1]), call.traits, nil
	}
	l := c.loop
	l.keys, t = call.spec.AppendKeys(l.keys[:0], call.args), call.traits|c.reach(call)
	if len(l.keys) == 0 {
		return 0, t | keyless, nil
	}
	slot = slots.Of(l.keys[0])
	switch {
	case !slices.ContainsFunc(l.keys[1:], func(key []byte) bool { return slots.Of(key) != slot }):
	case l.routes.Spans:
		t |= spans
	default:
		err = engine.ErrCrossSlot
	}
	return slot, t, err
}

// forward passes a request to the master of its first key, or to any if it has none.
func (c *client) forward(call call) error {
	slot, t, err := c.route(call)
	switch {
	case err != nil:
		return err
	case t&keyless != 0:
		c.submit(c.request(call.raw, c.anySlot(), t|anyMaster))
	case t&spans != 0:
		c.submit(c.request(call.raw, slot, t))
	default:
		c.forwardTo(slot, call)
	}
	return nil
}

func (c *client) forwardTo(slot slots.Slot, call call) {
	n := c.laneFor(call.traits)
	if call.traits&cacheable != 0 && c.loop.cache != nil && c.mayReadAside() {
		c.readThroughCache(slot, call, n)
		return
	}
	r := c.request(call.raw, slot, call.traits)
	r.lane = n
	c.submit(r)
}

func (c *client) laneFor(t traits) lane {
	if t&replicable != 0 && c.loop.proxy.options.ReadFromReplicas && c.mayReadAside() {
		return replicaLane
	}
	return masterLane
}

// mayReadAside is false while a read must see an unanswered write, decides a transaction, or is tracked.
func (c *client) mayReadAside() bool { return c.writing == 0 && c.watch == nil && c.tracker == nil }
