// Package aclcmd holds ACL, and applies the settings that define users. It
// imports engine and what lies below it.
package aclcmd

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/pubsub"
	"shoal/internal/sharing"
)

// Family is what ACL works on.
type Family struct {
	Users    *acl.Users
	Refusals *acl.Log
	// Ports are those whose clients log in as the users. The first has the commands.
	Ports []Port
	// Sharing is nil outside a cluster.
	Sharing *sharing.Node

	// changing has the clients whose change is under way, and that must get its reply.
	changing            sync.Map
	startedWithPassword bool
	// file orders the commands on the ACL file.
	file sync.Mutex
}

// Port is the clients of one port, and their subscriptions.
type Port struct {
	Clients *clients.Registry
	PubSub  *pubsub.Hub
}

// Commands returns ACL.
func (f *Family) Commands() []*engine.Spec {
	const (
		anyone = engine.Loading | engine.Stale | engine.NoScript
		admin  = anyone | engine.Admin
		// There may be many users, rules and clients to go through.
		slow = admin | engine.OffLoop
	)
	return []*engine.Spec{{
		Name: "ACL", Arity: -2, Group: engine.Server,
		Summary: "Describes and changes users.",
		Subcommands: []*engine.Spec{{
			Name: "WHOAMI", Arity: 2, Flags: anyone,
			Summary: "Returns this connection's user.",
			Run: func(c *engine.Call) error {
				c.Reply.BulkString(c.Client.User().Name())
				return nil
			},
		}, {
			Name: "CAT", Arity: -2, Flags: anyone,
			Summary: "Returns the categories, or the commands in one.",
			Run:     f.categories,
		}, {
			Name: "GENPASS", Arity: -2, Flags: anyone,
			Summary: "Returns a random password of 256 bits, or of as many as are asked for.",
			Run:     generatePassword,
		}, {
			Name: "USERS", Arity: 2, Flags: slow,
			Summary: "Returns the users' names.",
			Run:     f.listUsers((*acl.User).Name),
		}, {
			Name: "LIST", Arity: 2, Flags: slow,
			Summary: "Returns the users as the lines of an ACL file.",
			Run:     f.listUsers((*acl.User).String),
		}, {
			Name: "GETUSER", Arity: 3, Flags: admin,
			Summary: "Describes a user.",
			Run:     f.getUser,
		}, {
			Name: "SETUSER", Arity: -3, Flags: slow, Tips: engine.OnEveryNode, Secret: engine.SecretFrom(2),
			Summary:    "Applies rules to a user, which it creates if need be.",
			Difference: "It holds on [every node of a cluster](acl.md#in-a-cluster), as `DELUSER` and `LOAD` do. An error repeats no password. A name cannot be empty, and a rule inside a selector cannot end with `)`.",
			Run:        f.setUser,
		}, {
			Name: "DELUSER", Arity: -3, Flags: slow, Tips: engine.OnEveryNode,
			Summary: "Deletes users, and closes their connections.",
			Run:     f.deleteUsers,
		}, {
			Name: "DRYRUN", Arity: -4, Flags: admin, Secret: engine.SecretFrom(4),
			Summary: "Tells whether a user may run a request.",
			Run:     f.dryRun,
		}, {
			Name: "LOG", Arity: -2, Flags: admin,
			Summary: "Returns the latest refusals, or with RESET forgets them.",
			Run:     f.refusals,
		}, {
			Name: "LOAD", Arity: 2, Flags: slow,
			Summary:    "Replaces the users with those in `aclfile`.",
			Difference: "Reports the first error only. A file without `default` leaves that user with `requirepass`.",
			Run:        f.load,
		}, {
			Name: "SAVE", Arity: 2, Flags: slow, Tips: engine.OnEveryNode,
			Summary: "Writes the users to `aclfile`.",
			Run:     f.save,
		}},
	}}
}

// optionalNumber returns a subcommand's only argument, if it has one.
func optionalNumber(c *engine.Call, otherwise int64) (int64, error) {
	switch len(c.Args) {
	case 2:
		return otherwise, nil
	case 3:
		return c.Int(2)
	}
	return 0, c.Misused()
}

func (f *Family) categories(c *engine.Call) error {
	catalog := &f.Users.Catalog
	if len(c.Args) == 2 {
		c.Reply.Strings(catalog.Categories)
		return nil
	}
	if len(c.Args) > 3 {
		return c.Misused()
	}
	ids, found := catalog.InCategory(string(c.Args[2]))
	if !found {
		return fmt.Errorf("Unknown category '%.128s'", c.Args[2])
	}
	c.Reply.Array(len(ids))
	for _, id := range ids {
		c.Reply.BulkString(catalog.Commands[id].Name)
	}
	return nil
}

func generatePassword(c *engine.Call) error {
	bits, err := optionalNumber(c, 256)
	if err != nil {
		return err
	}
	if bits <= 0 || bits > 4096 {
		return errors.New("ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096")
	}
	random := make([]byte, (bits+7)/8)
	_, _ = rand.Read(random) // it never fails
	c.Reply.BulkString(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

func (f *Family) dryRun(c *engine.Call) error {
	user, request := f.Users.Get(string(c.Args[2])), c.Args[3:]
	if user == nil {
		return fmt.Errorf("User '%.128s' not found", c.Args[2])
	}
	spec, err := c.Commands().Find(request)
	if spec == nil {
		return fmt.Errorf("Command '%.128s' not found", request[0])
	}
	if err != nil {
		return err
	}
	if denial := spec.Check(user, c.Keys.DB, request); denial != nil {
		c.Reply.BulkString(denial.Detail())
	} else {
		c.Reply.OK()
	}
	return nil
}
