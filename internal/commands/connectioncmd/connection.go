// Package connectioncmd holds the commands on a connection itself: the
// handshake, its modes, and CLIENT. It imports engine and what
// lies below it.
package connectioncmd

import (
	"errors"
	"slices"

	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/watch"
)

// anyState lets a command run while the data is missing or stale.
const anyState = engine.Loading | engine.Stale

// Family is what the commands of one port work on.
type Family struct {
	Clients *clients.Registry
	Users   *acl.Users
	Watches *watch.Table
	Control *admission.Control
	// Barrier returns once the commands that are running have ended.
	Barrier func()
	// TopologyVersion is nil outside a cluster.
	TopologyVersion func() int64
}

// Commands returns the family.
func (f Family) Commands() []*engine.Spec {
	return slices.Concat(basicCommands(), f.handshakeCommands(), []*engine.Spec{f.clientCommand(), f.flowCommands()})
}

func basicCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "PING", Arity: -1, Flags: engine.Fast, Group: engine.Connection,
		Tips:    engine.OnEveryShard,
		Summary: "Answers PONG, or the message that it is given.",
		Run:     ping,
	}, {
		Name: "ECHO", Arity: 2, Flags: anyState | engine.Fast, Group: engine.Connection,
		Summary: "Returns its argument.",
		Run: func(c *engine.Call) error {
			c.Reply.Bulk(c.Args[1])
			return nil
		},
	}, {
		Name: "QUIT", Arity: -1, Flags: handshake | engine.Immediate, Group: engine.Connection,
		Summary: "Closes the connection.",
		Run: func(c *engine.Call) error {
			c.Hangup()
			return c.OK()
		},
	}, {
		Name: "SELECT", Arity: 2, Flags: anyState | engine.Fast | engine.AllowBusy | engine.Selects, Group: engine.Connection,
		Databases: func(args [][]byte) [][]byte { return args[1:] },
		Summary:   "Chooses the database.",
		Run:       selectDatabase,
	}, {
		Name: "READONLY", Arity: 1, Flags: anyState | engine.Fast, Group: engine.Cluster, Categories: engine.ConnectionCategory,
		Summary: "Lets this connection read from a replica in a cluster.",
		Run:     setReadOnly(true),
	}, {
		Name: "READWRITE", Arity: 1, Flags: anyState | engine.Fast, Group: engine.Cluster, Categories: engine.ConnectionCategory,
		Summary: "Undoes READONLY.",
		Run:     setReadOnly(false),
	}, {
		Name: "ASKING", Arity: 1, Flags: engine.Fast, Group: engine.Cluster, Categories: engine.ConnectionCategory,
		Summary: "Lets the next command use a slot that this node is importing.",
		Run: func(c *engine.Call) error {
			if !c.Settings.ClusterEnabled {
				return errors.New("This instance has cluster support disabled")
			}
			if !c.InScript() { // a script leaves its caller's connection as it is
				c.Ask()
			}
			return c.OK()
		},
	}}
}

func ping(c *engine.Call) error {
	switch {
	case len(c.Args) > 2:
		return c.Spec.WrongArity()
	case c.Client.OnlyListens() && !c.InScript():
		c.Reply.Array(2)
		c.Reply.BulkString("pong")
		c.Reply.Bulk(slices.Concat(c.Args[1:]...))
	case len(c.Args) == 2:
		c.Reply.Bulk(c.Args[1])
	default:
		c.Reply.Status("PONG")
	}
	return nil
}

func selectDatabase(c *engine.Call) error {
	db, err := c.Database(1)
	if err != nil {
		return err
	}
	c.Select(db)
	return c.OK()
}

func setReadOnly(on bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		if !c.InScript() {
			c.Client.ReadOnly = on
		}
		return c.OK()
	}
}
