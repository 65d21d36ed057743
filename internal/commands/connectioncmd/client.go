package connectioncmd

import (
	"errors"
	"fmt"
	"slices"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
)

const (
	clientFlags  = anyState | engine.NoScript
	ownClient    = clientFlags | engine.AllowBusy
	otherClients = clientFlags | engine.Admin

	// maxLabel bounds a client's name, and its library's name and version.
	maxLabel = 64 << 10
)

func (f Family) clientCommand() *engine.Spec {
	varies := []string{"nondeterministic_output"}
	return &engine.Spec{
		Name: "CLIENT", Arity: -2, Group: engine.Connection,
		Summary: "Describes and controls connections.",
		Subcommands: []*engine.Spec{{
			Name: "ID", Arity: 2, Flags: ownClient,
			Summary: "Returns this connection's id.",
			Run: func(c *engine.Call) error {
				c.Reply.Int(c.Client.ID)
				return nil
			},
		}, {
			Name: "GETNAME", Arity: 2, Flags: ownClient,
			Summary: "Returns this connection's name.",
			Run:     getName,
		}, {
			Name: "SETNAME", Arity: 3, Flags: ownClient, Tips: engine.OnEveryNode,
			Summary:    "Names this connection.",
			Difference: "A name has at most 64 KB.",
			Run:        setName,
		}, {
			Name: "SETINFO", Arity: 4, Flags: ownClient, Tips: engine.OnEveryNode,
			Summary:    "Records the client library's LIB-NAME or LIB-VER.",
			Difference: "A value has at most 64 KB.",
			Run:        setInfo,
		}, {
			Name: "CAPA", Arity: -3, Flags: ownClient,
			Summary: "Declares that this connection follows a REDIRECT from a replica to its master. Other words are ignored.",
			Run: func(c *engine.Call) error {
				c.Client.Redirects = c.Client.Redirects || slices.ContainsFunc(c.Args[2:], func(word []byte) bool { return engine.Is(word, "REDIRECT") })
				return c.OK()
			},
		}, {
			Name: "NO-EVICT", Arity: 3, Flags: ownClient | engine.Admin,
			Summary: "Spares this connection from `maxmemory-clients` (ON or OFF).",
			Run:     setSwitch(func(c *engine.Call, on bool) { c.Client.Label(func(l *clients.Labels) { l.NoEvict = on }) }),
		}, {
			Name: "NO-TOUCH", Arity: 3, Flags: ownClient,
			Summary: "Keeps this connection's commands, but for TOUCH, from counting as uses of a key (ON or OFF).",
			Run:     setSwitch(func(c *engine.Call, on bool) { c.Client.NoTouch, c.Keys.NoTouch = on, on }),
		}, {
			Name: "INFO", Arity: 2, Flags: clientFlags, Tips: varies,
			Summary:    "Describes this connection.",
			Difference: "As for CLIENT LIST.",
			Run:        info,
		}, {
			Name: "LIST", Arity: -2, Flags: otherClients, Tips: varies,
			Summary:    "Describes the connections, all or those that pass some filters.",
			Difference: "`capa` is left out while it is empty. Of the buffer sizes, only `qbuf`, `multi-mem`, `omem` and their sum `tot-mem` are kept; the others are 0.",
			Run:        f.list,
		}, {
			Name: "KILL", Arity: -3, Flags: otherClients,
			Summary: "Closes the connections that pass some filters.",
			Run:     f.kill,
		}, {
			Name: "UNBLOCK", Arity: -3, Flags: otherClients,
			Summary: "Ends another connection's blocking command, with a TIMEOUT or an ERROR.",
			Run:     f.unblock,
		}},
	}
}

// CheckLabel keeps a label to one word of CLIENT LIST's lines.
func CheckLabel(what string, label []byte, limit int) error {
	if slices.ContainsFunc(label, func(b byte) bool { return b < '!' || b > '~' }) {
		return fmt.Errorf("%s cannot contain spaces, newlines or special characters.", what)
	}
	if len(label) > limit {
		return fmt.Errorf("%s cannot be longer than %d bytes.", what, limit)
	}
	return nil
}

func getName(c *engine.Call) error {
	if name := c.Client.Status().Name; name != "" {
		c.Reply.BulkString(name)
	} else {
		c.Reply.Null()
	}
	return nil
}

func setName(c *engine.Call) error {
	if err := CheckLabel("Client names", c.Args[2], maxLabel); err != nil {
		return err
	}
	c.Client.Label(func(l *clients.Labels) { l.Name = string(c.Args[2]) })
	return c.OK()
}

func setInfo(c *engine.Call) error {
	isName := c.Is(2, "LIB-NAME")
	if !isName && !c.Is(2, "LIB-VER") {
		return fmt.Errorf("Unrecognized option '%.128s'", c.Args[2])
	}
	if err := CheckLabel(string(c.Args[2]), c.Args[3], maxLabel); err != nil {
		return err
	}
	c.Client.Label(func(l *clients.Labels) {
		if isName {
			l.LibName = string(c.Args[3])
		} else {
			l.LibVersion = string(c.Args[3])
		}
	})
	return c.OK()
}

func setSwitch(set func(c *engine.Call, on bool)) func(*engine.Call) error {
	return func(c *engine.Call) error {
		on := c.Is(2, "ON")
		if !on && !c.Is(2, "OFF") {
			return engine.ErrSyntax
		}
		set(c, on)
		return c.OK()
	}
}

func (f Family) unblock(c *engine.Call) error {
	reason := engine.ErrTimedOut
	switch {
	case len(c.Args) > 4:
		return c.Misused()
	case len(c.Args) == 3 || c.Is(3, "TIMEOUT"):
	case c.Is(3, "ERROR"):
		reason = engine.Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	default:
		return errors.New("CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := c.Int(2)
	if err != nil {
		return err
	}
	target := f.Clients.Get(id)
	c.Reply.Flag(target != nil && target != c.Client && target.Unblock(reason))
	return nil
}
