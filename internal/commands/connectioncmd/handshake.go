package connectioncmd

import (
	"errors"
	"fmt"
	"strconv"

	"shoal/internal/base/version"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/clients"
	"shoal/internal/wire/resp"
)

// handshake holds the flags of the commands that any connection may always run.
const handshake = anyState | engine.NoScript | engine.Fast | engine.NoAuth | engine.AllowBusy

// ErrHelloFirst refuses a HELLO that comes before the login.
const ErrHelloFirst engine.Error = "NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
	"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time"

func (f Family) handshakeCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "HELLO", Arity: -1, Flags: handshake, Group: engine.Connection, Secret: engine.SecretFrom(2),
		Summary:    "Chooses RESP2 or RESP3, and describes the server.",
		Difference: "It also takes `SHARED`, which is [for the proxy](proxy.md#failovers-and-moves).",
		Run:        f.hello,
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

// Hello is the arguments of HELLO.
type Hello struct {
	RESP3, Shared bool
	Spanning      clients.Spanning
	Fence         clients.Fence
	// Login is nil, or a user and a password. Name is nil unless it is to be set.
	Login [][]byte
	Name  []byte
}

// ParseHello reads the request of a client that uses RESP3 or not, and may have so long a name.
func ParseHello(args [][]byte, resp3 bool, maxName int) (Hello, error) {
	h := Hello{RESP3: resp3}
	if len(args) > 1 {
		protocol, ok := resp.ParseInt(args[1])
		if !ok {
			return h, errors.New("Protocol version is not an integer or out of range")
		}
		if h.RESP3 = protocol == 3; protocol != 2 && protocol != 3 {
			return h, engine.Error("NOPROTO unsupported protocol version")
		}
	}
	for i := 2; i < len(args); i++ {
		switch more := len(args) - i - 1; {
		case engine.Is(args[i], "AUTH") && more >= 2:
			h.Login, i = args[i+1:i+3], i+2
		case engine.Is(args[i], "SETNAME") && more >= 1:
			h.Name, i = args[i+1], i+1
			if err := CheckLabel("Client names", h.Name, maxName); err != nil {
				return h, err
			}
		case engine.Is(args[i], "SHARED"):
			h.Shared = true
		case engine.Is(args[i], "REFER") && h.Shared:
			h.Spanning = clients.Refers
		case engine.Is(args[i], "SPAN") && h.Shared:
			h.Spanning = clients.Spans
		case engine.Is(args[i], "FENCE") && h.Shared:
			h.Fence = clients.FenceRaised
		default:
			return h, fmt.Errorf("Syntax error in HELLO option '%.128s'", args[i])
		}
	}
	return h, nil
}

func (f Family) hello(c *engine.Call) error {
	h, err := ParseHello(c.Args, c.Reply.RESP3, maxLabel)
	if err == nil && h.Login != nil {
		err = c.LogIn(h.Login[0], h.Login[1])
	}
	switch {
	case err != nil:
		return err
	case c.Client.User() == nil:
		return ErrHelloFirst
	case h.Name != nil:
		c.Client.Label(func(l *clients.Labels) { l.Name = string(h.Name) })
	}
	c.Client.Shared, c.Client.Spanning, c.Client.Fence = h.Shared, h.Spanning, h.Fence
	c.SetRESP3(h.RESP3)
	f.greet(c)
	return nil
}

// VersionField is where HELLO tells a proxy the version of the node's topology. Unlike CLUSTER INFO, any user may ask.
const VersionField = "topology_version"

func (f Family) greet(c *engine.Call) {
	role := "master"
	if c.State().Replica && c.Mode() != "sentinel" {
		role = "replica"
	}
	var more []string
	if zone := c.Settings.AvailabilityZone; zone != "" {
		more = []string{"availability_zone", zone}
	}
	if c.Client.Shared && f.TopologyVersion != nil {
		more = append(more, VersionField, strconv.FormatInt(f.TopologyVersion(), 10))
	}
	Greet(c.Reply, c.Client.ID, c.Mode(), role, more...)
}

// Greet writes the reply to HELLO. more holds the names and values of further fields.
func Greet(w *resp.Writer, id int64, mode, role string, more ...string) {
	w.Map(7 + len(more)/2)
	w.Field("server").BulkString("redis") // with the version, this is what clients choose commands by
	w.Field("version").BulkString(version.Redis)
	w.Field("proto").Count(clients.Protocol(w.RESP3))
	w.Field("id").Int(id)
	w.Field("mode").BulkString(mode)
	w.Field("role").BulkString(role)
	w.Field("modules").Array(0)
	for _, text := range more {
		w.BulkString(text)
	}
}
