package engine

import (
	"context"
	"errors"
	"net"

	"shoal/internal/config"
	"shoal/internal/data/arena"
	"shoal/internal/data/value"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/clients"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

// Call is what a handler works with. Neither it nor its arguments outlive the handler.
type Call struct {
	// Args starts with the command's name.
	Args  [][]byte
	Reply *resp.Writer
	// Keys has the slots of the declared keys locked. Keys.Now is the time.
	Keys     *storage.Tx
	Settings *config.Settings
	Client   *clients.Client
	Spec     *Spec

	engine        *Engine
	session       *Session
	worker        *Worker
	inTransaction bool
	inScript      bool
	onLoop        bool
	logged        bool // the handler has said what to log
}

func (c *Call) setSession(s *Session) {
	if c.session, c.Client = s, nil; s != nil {
		c.Client = &s.Client
	}
}

// State returns the node's role, routes and pauses as they are now.
func (c *Call) State() *admission.State { return c.engine.Control.State() }

// LatestSettings is for a command that runs for so long that Settings may be out of date.
func (c *Call) LatestSettings() *config.Settings { return c.engine.Settings.Current() }

// Commands returns the commands that the client can call.
func (c *Call) Commands() *Table { return c.worker.port.offered }

// Is reports whether argument i is word, which must be in capitals, in any letter case.
func (c *Call) Is(i int, word string) bool { return Is(c.Args[i], word) }

// Int returns argument i as an integer.
func (c *Call) Int(i int) (int64, error) {
	n, ok := resp.ParseInt(c.Args[i])
	if !ok {
		return 0, ErrNotInteger
	}
	return n, nil
}

// Strings copies the arguments from i on.
func (c *Call) Strings(i int) []string {
	texts := make([]string, len(c.Args)-i)
	for j, arg := range c.Args[i:] {
		texts[j] = string(arg)
	}
	return texts
}

// OK replies with +OK, and returns nil for the handler to return.
func (c *Call) OK() error {
	c.Reply.OK()
	return nil
}

// OKUnless returns err, or replies with +OK if there is none.
func (c *Call) OKUnless(err error) error {
	if err != nil {
		return err
	}
	return c.OK()
}

// Misused returns the error for a subcommand with arguments that it does not take.
func (c *Call) Misused() error { return Misused(c.Spec.Parent().Name, string(c.Args[1])) }

// Misused is Call.Misused for a subcommand that is not quoted as the client spelled it.
func Misused(command, subcommand string) error {
	return Error("ERR unknown subcommand or wrong number of arguments for '" + subcommand + "'. Try " + command + " HELP.")
}

// Get returns a key's value for reading, or ErrWrongType.
func (c *Call) Get(key []byte, want value.Type) (v value.Value, found bool, err error) {
	if v, found = c.Keys.Get(key); !found {
		c.Missed(key)
	} else if v.Type != want {
		return value.Value{}, false, ErrWrongType
	} else if want != value.String {
		arena.PrefetchBytes(v.Bytes)
	}
	return v, found, nil
}

// Edit is Get for a value that will be changed and Put back. A missing key
// gives an empty value of the wanted type.
func (c *Call) Edit(key []byte, want value.Type) (v value.Value, found bool, err error) {
	if v, found = c.Keys.Edit(key); found && v.Type != want {
		return value.Value{}, false, ErrWrongType
	}
	if v.Type = want; want != value.String {
		arena.PrefetchBytes(v.Bytes)
	}
	return v, found, nil
}

// Log starts a command of n arguments, with its name, that is logged in place of
// the request; write them to the result as bulk strings. It returns nil if nobody
// reads the log. A handler that never calls it has its request logged as it came,
// if it changed a key.
func (c *Call) Log(n int) *resp.Writer {
	c.logged = true
	return c.worker.effects.start(n)
}

// LogCommand is Log for arguments that are at hand.
func (c *Call) LogCommand(name string, args ...[]byte) {
	if w := c.Log(1 + len(args)); w != nil {
		w.BulkString(name)
		for _, arg := range args {
			w.Bulk(arg)
		}
	}
}

// Replaying reports whether the command comes from a master or a file. An expiry
// time in the past must then be stored, since the log will delete the key.
func (c *Call) Replaying() bool { return c.Keys.Expiry == storage.Keep }

// InTransaction reports whether the command runs inside EXEC or a script.
func (c *Call) InTransaction() bool { return c.inTransaction }

// ErrLeaveLoop has a command that is OnLoop run again off it. The handler must have written and changed nothing.
var ErrLeaveLoop = errors.New("must leave the loop")

// OnLoop reports whether a TriesLoop command is on an event loop, where it must return ErrLeaveLoop
// rather than wait or take long. In a transaction or a script it never is.
func (c *Call) OnLoop() bool { return c.onLoop }

// Context ends when the client goes away. Only an OffLoop command may wait on it.
func (c *Call) Context() context.Context {
	if task := c.worker.task; task != nil {
		return task.ctx
	}
	return context.Background()
}

// Hangup closes the connection after this reply, if the handler writes one.
func (c *Call) Hangup() { c.Client.Leaving = true }

// TakeOver gives the connection to serve once the replies so far are sent, with
// the bytes that came after this request. The handler writes no reply. The
// connection is closed when serve returns, or to make it return.
func (c *Call) TakeOver(serve func(conn net.Conn, unread []byte)) {
	c.Client.Leaving, c.Client.Successor = true, serve
}

// MaxString returns the longest string that a command may build. A log is held
// only to the highest setting, since its writer's may have been higher than ours.
func (c *Call) MaxString() int {
	if c.Replaying() {
		return config.MaxBulkLen
	}
	return c.Settings.ProtoMaxBulkLen
}
