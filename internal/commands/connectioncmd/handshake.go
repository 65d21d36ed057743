package connectioncmd

import (
	"errors"
	"fmt"

	"shoal/internal/base/version"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/clients"
	"shoal/internal/wire/resp"
)

// handshake holds the flags of the commands that any connection may always run.
const handshake = anyState | engine.NoScript | engine.Fast | engine.NoAuth | engine.AllowBusy

const errHelloFirst engine.Error = "NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
	"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time"

func (f Family) handshakeCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "HELLO", Arity: -1, Flags: handshake, Group: engine.Connection, Secret: engine.SecretFrom(2),
		Summary:    "Chooses RESP2 or RESP3, and describes the server.",
		Difference: "It also takes `SHARED`, which is [for the proxy](proxy.md#failovers-and-moves).",
		Run:        hello,
	}, {
		Name: "AUTH", Arity: -2, Flags: handshake, Group: engine.Connection, Secret: engine.SecretFrom(1),
		Summary: "Logs in, as a user or as the default one.",
		Run:     f.auth,
	}, {
		Name: "RESET", Arity: 1, Flags: handshake | engine.Immediate, Group: engine.Connection,
		Summary: "Puts the connection back as it was when it opened.",
		Run: func(c *engine.Call) error {
			c.Reset()
			c.Client.LogOut()
			c.Client.Label(func(l *clients.Labels) { l.Name, l.NoEvict = "", false })
			c.SetRESP3(false)
			c.Reply.Status("RESET")
			return nil
		},
	}}
}

func (f Family) auth(c *engine.Call) error {
	name := []byte(acl.DefaultName)
	switch {
	case len(c.Args) > 3:
		return engine.ErrSyntax
	case len(c.Args) == 3:
		name = c.Args[1]
	case f.Users.Default().Rules().NoPassword():
		return errors.New("AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	return c.OKUnless(c.LogIn(name, c.Args[len(c.Args)-1]))
}

func hello(c *engine.Call) error {
	resp3 := c.Reply.RESP3
	if len(c.Args) > 1 {
		protocol, err := c.Int(1)
		if err != nil {
			return errors.New("Protocol version is not an integer or out of range")
		}
		if protocol != 2 && protocol != 3 {
			return engine.Error("NOPROTO unsupported protocol version")
		}
		resp3 = protocol == 3
	}
	userAt, nameAt, shared := 0, 0, false
	for i := 2; i < len(c.Args); {
		switch more := len(c.Args) - i - 1; {
		case c.Is(i, "AUTH") && more >= 2:
			userAt, i = i+1, i+3
		case c.Is(i, "SETNAME") && more >= 1:
			if err := checkName(c.Args[i+1]); err != nil {
				return err
			}
			nameAt, i = i+1, i+2
		case c.Is(i, "SHARED"):
			shared, i = true, i+1
		default:
			return fmt.Errorf("Syntax error in HELLO option '%.128s'", c.Args[i])
		}
	}
	if userAt > 0 {
		if err := c.LogIn(c.Args[userAt], c.Args[userAt+1]); err != nil {
			return err
		}
	}
	if c.Client.User() == nil {
		return errHelloFirst
	}
	if nameAt > 0 {
		c.Client.Label(func(l *clients.Labels) { l.Name = string(c.Args[nameAt]) })
	}
	c.Client.Shared = shared
	c.SetRESP3(resp3)
	greet(c)
	return nil
}

func greet(c *engine.Call) {
	role := "master"
	if c.State().Replica && c.Mode() != "sentinel" {
		role = "replica"
	}
	Greet(c.Reply, c.Client.ID, c.Mode(), role)
}

// Greet writes the reply to HELLO.
func Greet(w *resp.Writer, id int64, mode, role string) {
	w.Map(7)
	w.Field("server").BulkString("redis") // with the version, this is what clients choose commands by
	w.Field("version").BulkString(version.Redis)
	w.Field("proto").Count(clients.Protocol(w.RESP3))
	w.Field("id").Int(id)
	w.Field("mode").BulkString(mode)
	w.Field("role").BulkString(role)
	w.Field("modules").Array(0)
}
