package proxy

import (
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
	"shoal/internal/script/catalog"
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
