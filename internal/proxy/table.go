package proxy

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"shoal/internal/base/memory"
	"shoal/internal/commands/aclcmd"
	"shoal/internal/commands/activitycmd"
	"shoal/internal/commands/connectioncmd"
	"shoal/internal/commands/datacmd"
	"shoal/internal/commands/dumpcmd"
	"shoal/internal/commands/replcmd"
	"shoal/internal/commands/savecmd"
	"shoal/internal/commands/scriptcmd"
	"shoal/internal/commands/servercmd"
	"shoal/internal/commands/tablecmd"
	"shoal/internal/commands/trackingcmd"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/script/catalog"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// table is the nodes' command table, with what the proxy does for each command.
type table struct {
	*engine.Table
	verbs map[*engine.Spec]*verb
	// names are those of the verbs, by their index.
	names []string
}

// verb is how the proxy treats a command.
type verb struct {
	// run answers a request, or returns an error in its place.
	run    func(*client, call) error
	traits traits
	// alone waits until the client's earlier requests are answered, and makes later ones wait.
	alone bool
	// aloneIf, if set, tells whether one request is alone.
	aloneIf func(c *client, args [][]byte) bool
	// queued goes to a node with the rest of its transaction, as any command with keys does. Others make its sequel.
	queued bool
	// immediate runs at once inside a transaction.
	immediate bool
	// listening may come from a subscriber in RESP2.
	listening bool

	spec *engine.Spec
	// oneKey means that the first argument is the only key.
	oneKey bool
	// prompt, if set, replaces the verb for a request that lacks the option BLOCK.
	prompt *verb
	// scriptAt, if not 0, is the argument that has a script, or with byDigest the digest of one.
	scriptAt int
	byDigest bool
	index    int
}

// call is a request as it was read. It does not outlast run.
type call struct {
	*verb
	args [][]byte
	raw  []byte
}

// ownSpecs declares the commands whose families cannot be built without a node.
func ownSpecs() []*engine.Spec {
	var specs []*engine.Spec
	for name, arity := range map[string]int{
		"MULTI": 1, "EXEC": 1, "DISCARD": 1, "UNWATCH": 1, "PUBLISH": 3, "SPUBLISH": 3,
		"SUBSCRIBE": -2, "PSUBSCRIBE": -2, "SSUBSCRIBE": -2, "UNSUBSCRIBE": -1, "PUNSUBSCRIBE": -1, "SUNSUBSCRIBE": -1,
	} {
		specs = append(specs, &engine.Spec{Name: name, Arity: arity})
	}
	return append(specs, []*engine.Spec{
		{Name: "WATCH", Arity: -2, Keys: []engine.KeySpec{engine.KeysFrom(1, engine.RO)}},
		{Name: "PUBSUB", Arity: -2, Subcommands: []*engine.Spec{
			{Name: "CHANNELS", Arity: -2}, {Name: "NUMSUB", Arity: -2}, {Name: "NUMPAT", Arity: 2},
			{Name: "SHARDCHANNELS", Arity: -2}, {Name: "SHARDNUMSUB", Arity: -2},
		}},
	}...)
}

func newTable() *table {
	t := &table{verbs: map[*engine.Spec]*verb{}, Table: engine.NewTable(tablecmd.WithHelp(slices.Concat(
		ownSpecs(), datacmd.Commands(), dumpcmd.Commands(nil), connectioncmd.Family{}.Commands(), tablecmd.Commands(),
		scriptcmd.New(new(catalog.Catalog), new(memory.Governor), slog.Default()).Commands(),
		servercmd.Family{}.Commands(), activitycmd.Family{}.Commands(), new(aclcmd.Family).Commands(), trackingcmd.Family{}.Commands(),
		savecmd.Commands(nil, nil, nil), replcmd.Commands(nil),
	)))}
	special := map[string]verb{}
	for _, family := range []map[string]verb{sessionVerbs(), splitVerbs(), shardVerbs(), transactionVerbs(), pubsubVerbs(), trackingVerbs(), inquiryVerbs(), nodeVerbs()} {
		maps.Copy(special, family)
	}
	for _, parent := range t.All() {
		for _, spec := range append([]*engine.Spec{parent}, parent.Subcommands...) {
			v, known := special[spec.FullName()]
			delete(special, spec.FullName())
			// Those that carry keys from node to node name one node.
			keyed := len(spec.Keys) > 0 && spec.Flags&(engine.MovesKeys|engine.Asking) == 0
			if !known && !keyed && spec.Name != "HELP" {
				continue
			}
			if !known {
				v.run = (*client).forward
			}
			if v.spec, v.index = spec, len(t.names); keyed {
				v.derive(spec)
			}
			v.scriptAt, v.byDigest = scriptArgument(spec.FullName())
			t.verbs[spec], t.names = &v, append(t.names, spec.FullName())
		}
	}
	if len(special) > 0 {
		panic(fmt.Sprint("proxy: the command table lacks ", special))
	}
	return t
}

// cached lists the reads whose replies depend on nothing but one key's value.
var cached = strings.Fields("get strlen getrange hget hmget hgetall hexists hlen lrange lindex llen smembers sismember scard zscore zcard")

// derive fills in what the spec of a command with keys implies.
func (v *verb) derive(spec *engine.Spec) {
	first := spec.Keys[0]
	v.queued = true
	v.oneKey = len(spec.Keys) == 1 && spec.FindKeys == nil && first == engine.Key(1, first.Access)
	switch {
	case spec.Flags&(engine.Write|engine.MayWrite) != 0, spec.Flags&(engine.Script|engine.ReadOnly) == engine.Script:
		v.traits |= writes
	case spec.Flags&(engine.Script|engine.ReadOnly) == engine.ReadOnly && !strings.HasSuffix(spec.Name, "SCAN"):
		// A cursor holds only on the node that gave it.
		v.traits |= replicable
	}
	if spec.Flags&engine.Blocking != 0 {
		if spec.Group == engine.Streams {
			v.prompt = new(*v)
		}
		v.traits, v.alone = v.traits&^replicable|patient|blocks, true
	}
	if slices.Contains(cached, spec.FullName()) {
		v.traits |= cacheable
	}
}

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
	case c.parser.Guest && c.mustLogIn() && (v == nil || spec.Flags&engine.NoAuth == 0):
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
