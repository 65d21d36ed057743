// Package sentinelcmd answers Sentinel's clients from the topology: the commands of
// sentinel-port, and the events that are published there. It decides nothing; package
// cluster fails over. It may import engine and all below.
package sentinelcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"shoal/cluster"
	"shoal/internal/engine"
	"shoal/internal/engine/pubsub"
)

const (
	errNoSuchMaster engine.Error = "ERR No such master with that name"
	errOutOfTouch   engine.Error = "IDONTKNOW This node has lost touch with the others; ask another"
	errNeedsLogin   engine.Error = "NOPERM With sentinel-anonymous, use CLUSTER FAILOVER on a replica's client port"
)

// maxSubscriptions is above the number of channels that Redis Sentinel has.
const maxSubscriptions = 64

// borrowed are the node's commands that a sentinel has too.
var borrowed = []string{"PING", "QUIT", "HELLO", "AUTH", "RESET", "CLIENT", "COMMAND", "SUBSCRIBE", "PSUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE"}

// ownClient are the subcommands of CLIENT that touch no other connection.
var ownClient = []string{"ID", "GETNAME", "SETNAME", "SETINFO", "CAPA", "INFO"}

// Family is a node's Sentinel port.
type Family struct {
	Cluster *cluster.Cluster
	// Info answers INFO with the sections of any port, and those that it is given.
	Info func(c *engine.Call, own ...engine.InfoSection) error

	history history
}

// Commands returns all that sentinel-port offers, given the commands that a node would have there.
func (f *Family) Commands(node []*engine.Spec) []*engine.Spec {
	specs := []*engine.Spec{f.sentinelSpec(), {
		Name: "ROLE", Arity: 1, Flags: engine.Fast, Group: engine.Server, Run: f.role,
		Summary: "Says that this is a sentinel, and of which master.",
	}, {
		Name: "INFO", Arity: -1, Group: engine.Server, Run: f.info,
		Summary: "Returns the sentinel's state and master.",
	}}
	for _, spec := range node {
		if !slices.Contains(borrowed, spec.Name) {
			continue
		}
		lent := *spec
		switch lent.Name {
		case "SUBSCRIBE", "PSUBSCRIBE":
			lent.Run = fewSubscriptions(lent.Run)
		case "CLIENT":
			lent.Subcommands = slices.DeleteFunc(slices.Clone(lent.Subcommands), func(s *engine.Spec) bool { return !slices.Contains(ownClient, s.Name) })
		}
		if lent.Run != nil || len(lent.Subcommands) > 0 {
			specs = append(specs, &lent)
		}
	}
	return specs
}

func fewSubscriptions(subscribe func(*engine.Call) error) func(*engine.Call) error {
	return func(c *engine.Call) error {
		if s := &c.Client.Subscriber; s.Count(pubsub.Channel)+s.Count(pubsub.Pattern)+len(c.Args)-1 > maxSubscriptions {
			return fmt.Errorf("a client of sentinel-port can have at most %d subscriptions", maxSubscriptions)
		}
		return subscribe(c)
	}
}

func (f *Family) sentinelSpec() *engine.Spec {
	const waits = engine.OffLoop
	return &engine.Spec{
		Name: "SENTINEL", Arity: -2, Group: engine.Server, Summary: "Finds the master and its replicas.",
		Subcommands: []*engine.Spec{
			{Name: "GET-MASTER-ADDR-BY-NAME", Arity: 3, Flags: waits, Run: f.masterAddress, Summary: "Returns the master's host and port."},
			{Name: "GET-PRIMARY-ADDR-BY-NAME", Arity: 3, Flags: waits, Run: f.masterAddress, Summary: "Is Valkey's name for GET-MASTER-ADDR-BY-NAME."},
			{Name: "MASTERS", Arity: 2, Flags: waits, Run: f.masters, Summary: "Describes the master, in a list."},
			{Name: "PRIMARIES", Arity: 2, Flags: waits, Run: f.masters, Summary: "Is Valkey's name for MASTERS."},
			{Name: "MASTER", Arity: 3, Flags: waits, Run: f.named(group.writeMaster), Summary: "Describes the master."},
			{Name: "PRIMARY", Arity: 3, Flags: waits, Run: f.named(group.writeMaster), Summary: "Is Valkey's name for MASTER."},
			{Name: "REPLICAS", Arity: 3, Flags: waits, Run: f.named(group.writeReplicas), Summary: "Describes the replicas."},
			{Name: "SLAVES", Arity: 3, Flags: waits, Run: f.named(group.writeReplicas), Summary: "Is an old name for REPLICAS."},
			{Name: "SENTINELS", Arity: 3, Flags: waits, Run: f.named(group.writeSentinels), Summary: "Describes the other nodes that answer as sentinels."},
			{Name: "CKQUORUM", Arity: 3, Flags: waits, Run: f.named(group.checkQuorum), Summary: "Says whether enough voters are up for a failover."},
			{Name: "FAILOVER", Arity: 3, Flags: waits | engine.Admin, Run: f.named(group.failover), Summary: "Has a replica take over, losing no write."},
			{Name: "MYID", Arity: 2, Summary: "Returns this node's id.", Run: func(c *engine.Call) error {
				c.Reply.BulkString(string(f.Cluster.View().Self))
				return nil
			}},
		},
	}
}

// latest first catches up with the voters, since a client asks when it has just
// lost its master.
func (f *Family) latest(c *engine.Call) (group, bool) {
	f.Cluster.CatchUp(c.Context())
	return f.group(c.Client.TLS)
}

func (f *Family) named(answer func(group, *engine.Call) error) func(*engine.Call) error {
	return func(c *engine.Call) error {
		g, found := f.latest(c)
		if !found || g.Sentinel != string(c.Args[2]) {
			return errNoSuchMaster
		}
		return answer(g, c)
	}
}

func (f *Family) masterAddress(c *engine.Call) error {
	switch g, found := f.latest(c); {
	case !found || g.Sentinel != string(c.Args[2]):
		c.Reply.NullArray()
	case !g.inTouch:
		return errOutOfTouch
	default:
		host, port := g.address(g.master())
		c.Reply.Array(2)
		c.Reply.BulkString(host)
		c.Reply.BulkString(port)
	}
	return nil
}

func (f *Family) masters(c *engine.Call) error {
	g, found := f.latest(c)
	if !found {
		c.Reply.Array(0)
		return nil
	}
	c.Reply.Array(1)
	return g.writeMaster(c)
}

func (g group) checkQuorum(c *engine.Call) error {
	usable := 0
	for _, voter := range g.Voters {
		if !g.isDown(g.Node(voter.Node)) {
			usable++
		}
	}
	if usable < g.quorum() || g.cluster.View().Leader == "" {
		return engine.Error(fmt.Sprintf("NOQUORUM %d usable Sentinels. A failover needs %d of the voters, and their leader", usable, g.quorum()))
	}
	c.Reply.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", usable))
	return nil
}

func (g group) failover(c *engine.Call) error {
	if c.Settings.SentinelAnonymous {
		return errNeedsLogin
	}
	err := g.cluster.SwitchMaster(context.WithoutCancel(c.Context()))
	if errors.Is(err, cluster.ErrNoSuccessor) {
		return engine.Error("NOGOODSLAVE No suitable replica to promote")
	}
	return c.OKUnless(err)
}

func (f *Family) role(c *engine.Call) error {
	c.Reply.Array(2)
	c.Reply.BulkString("sentinel")
	if g, found := f.group(c.Client.TLS); found {
		c.Reply.Array(1)
		c.Reply.BulkString(g.Sentinel)
	} else {
		c.Reply.Array(0)
	}
	return nil
}
