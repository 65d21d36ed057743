package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"shoal/internal/commands/connectioncmd"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/wire/resp"
)

// maxLabel bounds a user's name, a password and what a client calls itself. A
// node closes a connection that logs in with more.
const maxLabel = 16 << 10

// labels are what a client says of itself.
type labels struct {
	name, libName, libVersion string
	redirects                 bool
}

func sessionVerbs() map[string]verb {
	return map[string]verb{
		"ping":            {run: own((*client).ping), queued: true, listening: true},
		"echo":            {run: own(func(_ *client, call call, w *resp.Writer) error { w.Bulk(call.args[1]); return nil }), queued: true},
		"select":          {run: (*client).selectDatabase, queued: true, aloneIf: (*client).changesDatabase},
		"role":            {run: own((*client).role)},
		"quit":            {run: own(func(c *client, _ call, w *resp.Writer) error { c.leaving = true; w.OK(); return nil }), immediate: true, listening: true},
		"reset":           {run: own((*client).reset), alone: true, immediate: true, listening: true},
		"auth":            {run: (*client).auth, alone: true},
		"hello":           {run: (*client).hello, alone: true},
		"client|id":       {run: own(func(c *client, _ call, w *resp.Writer) error { w.Int(c.id); return nil })},
		"client|info":     {run: own((*client).describe)},
		"client|getname":  {run: own((*client).getName)},
		"client|setname":  {run: own(func(c *client, call call, w *resp.Writer) error { w.OK(); return c.setName(call.args[2]) })},
		"client|setinfo":  {run: own((*client).setInfo)},
		"client|capa":     {run: own((*client).declare)},
		"client|reply":    {run: (*client).setReplies, alone: true},
		"client|no-evict": {run: switching(func(c *client, on bool) { c.noEvict.Store(on) }), alone: true},
		"client|no-touch": {run: switching((*client).setNoTouch), alone: true},
	}
}

// own adapts a command that the proxy answers without a node.
func own(write func(*client, call, *resp.Writer) error) func(*client, call) error {
	return func(c *client, call call) error {
		w := c.compose()
		err := write(c, call, w)
		if err == nil {
			c.answer(w.Buf)
		}
		return err
	}
}

func (c *client) ping(call call, w *resp.Writer) error {
	switch {
	case len(call.args) > 2:
		return call.spec.WrongArity()
	case c.subscriber != nil && !w.RESP3:
		w.Array(2)
		w.BulkString("pong")
		w.Bulk(slices.Concat(call.args[1:]...))
	case len(call.args) == 2:
		w.Bulk(call.args[1])
	default:
		w.Status("PONG")
	}
	return nil
}

func (*client) role(_ call, w *resp.Writer) error {
	w.Array(3)
	w.BulkString("master")
	w.Int(0)
	w.Array(0)
	return nil
}

func (c *client) logOut() {
	lockings, locked := c.loop.proxy.watcher.Lockings()
	c.become(login{lockings: lockings})
	c.parser.Unauthenticated = locked
}

// mustLogIn lets a client in if the nodes no longer want a password.
func (c *client) mustLogIn() bool {
	if c.parser.Unauthenticated && c.queue.size == 0 && !c.loop.proxy.watcher.Locked() {
		c.logOut()
	}
	return c.parser.Unauthenticated
}

func (c *client) reset(_ call, w *resp.Writer) error {
	c.transaction, c.labels.name, c.db, c.modes = nil, "", 0, c.modes&skipThisReply
	c.noEvict.Store(false)
	c.forgetWatch()
	c.forgetFeeds()
	c.logOut()
	w.Status("RESET")
	return nil
}

func isLoginError(frame resp.Frame) bool {
	return bytes.HasPrefix(frame, []byte("-WRONGPASS")) || bytes.HasPrefix(frame, []byte("-NOAUTH"))
}

// logIn has a node check the arguments of AUTH, and calls then if they are right.
func (c *client) logIn(credentials [][]byte, resp3 bool, then func()) error {
	next := login{named: true, user: acl.DefaultName, password: string(credentials[len(credentials)-1]), resp3: resp3, noTouch: c.identity.noTouch}
	if len(credentials) == 2 {
		next.user = string(credentials[0])
	}
	if max(len(next.user), len(next.password)) > maxLabel {
		return errors.New("the name or the password is longer than 16 KiB")
	}
	r := c.request(resp.AppendCommand(nil, append([][]byte{[]byte("AUTH")}, credentials...)...), c.anySlot(), keyless|anyMaster)
	r.as, r.lane = c.loop.checker, loginLane
	c.ask(r, func(verdict resp.Frame) {
		if verdict.Failed() {
			c.emit(verdict)
			return
		}
		c.parser.Unauthenticated = false
		c.switchTo(next)
		clear(c.identity.refusals)
		then()
	})
	return nil
}

// switchTo changes the login of a client that may have links to itself.
func (c *client) switchTo(next login) {
	if next == c.identity.login {
		return
	}
	if c.watch != nil {
		c.watch.spoil()
	}
	// The old identity closes its links if it is the last to leave.
	old := c.identity
	c.identity = c.loop.join(next)
	for _, f := range c.feeds() {
		f.changeLogin()
	}
	old.leave()
}

func (c *client) auth(call call) error {
	if len(call.args) > 3 {
		return engine.ErrSyntax
	}
	return c.logIn(call.args[1:], c.identity.resp3, func() { c.emit(replyOK) })
}

func (c *client) hello(call call) error {
	next := c.identity.login
	h, err := connectioncmd.ParseHello(call.args, next.resp3, maxLabel)
	name := c.labels.name
	if next.resp3 = h.RESP3; h.Name != nil {
		name = string(h.Name)
	}
	greet := func() {
		w := c.compose()
		connectioncmd.Greet(w, c.id, "standalone", "master")
		c.labels.name = name
		c.emit(w.Buf)
	}
	switch {
	case err != nil:
		return err
	case h.Shared:
		return errors.New("Syntax error in HELLO option 'SHARED'")
	case h.Login != nil:
		return c.logIn(h.Login, next.resp3, greet)
	case c.parser.Unauthenticated:
		return connectioncmd.ErrHelloFirst
	}
	c.switchTo(next)
	greet()
	return nil
}

func (c *client) setName(name []byte) error {
	err := connectioncmd.CheckLabel("Client names", name, maxLabel)
	if err == nil {
		c.labels.name = string(name)
	}
	return err
}

func (c *client) getName(_ call, w *resp.Writer) error {
	if c.labels.name == "" {
		w.Null()
	} else {
		w.BulkString(c.labels.name)
	}
	return nil
}

func (c *client) setInfo(call call, w *resp.Writer) error {
	option, field := call.args[2], &c.labels.libName
	if engine.Is(option, "LIB-VER") {
		field = &c.labels.libVersion
	} else if !engine.Is(option, "LIB-NAME") {
		return fmt.Errorf("Unrecognized option '%.128s'", option)
	}
	if err := connectioncmd.CheckLabel(string(option), call.args[3], maxLabel); err != nil {
		return err
	}
	*field = string(call.args[3])
	w.OK()
	return nil
}

func (c *client) describe(call call, w *resp.Writer) error {
	now := time.Now()
	c.last = call.spec
	listing := c.listing(now)
	w.Text(listing.Describe(now) + "\n")
	return nil
}

func (c *client) declare(call call, w *resp.Writer) error {
	c.labels.redirects = c.labels.redirects || slices.ContainsFunc(call.args[2:], func(word []byte) bool { return engine.Is(word, "REDIRECT") })
	w.OK()
	return nil
}

// switching returns a subcommand of CLIENT that takes ON or OFF, for the users that may run it.
func switching(set func(c *client, on bool)) func(*client, call) error {
	return func(c *client, call call) error {
		on := engine.Is(call.args[2], "ON")
		if !on && !engine.Is(call.args[2], "OFF") {
			return engine.ErrSyntax
		}
		c.ifAllowed(resp.AppendCommand(nil, "CLIENT", call.spec.Name, "OFF"), func() {
			set(c, on)
			c.emit(replyOK)
		})
		return nil
	}
}

func (c *client) setNoTouch(on bool) {
	next := c.identity.login
	next.noTouch = on
	c.switchTo(next)
}
