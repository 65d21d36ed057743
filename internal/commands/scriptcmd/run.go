package scriptcmd

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/engine"
	"shoal/internal/script"
	"shoal/internal/wire/resp"
)

const (
	errReadOnlyScript engine.Error = "ERR Write commands are not allowed from read-only scripts."
	errStale          engine.Error = "ERR Can not execute the command on a stale replica"
	errUnknown        engine.Error = "ERR Unknown command called from script"
	errArity          engine.Error = "ERR Wrong number of args calling command from script"

	// quickCalls is how many commands a script runs before each is timed.
	quickCalls = 16
)

// runner declares a command that runs Lua, with its keys counted in the second argument.
func runner(name string, readOnly bool, refine func([][]byte, engine.Flags) engine.Flags, run func(*engine.Call) error, summary string) *engine.Spec {
	flags, access := engine.NoScript|engine.Stale|engine.SkipMonitor|engine.Script, engine.RW|engine.Reads|engine.Updates
	if readOnly {
		flags, access = flags|engine.ReadOnly, engine.RO|engine.Reads
	}
	return &engine.Spec{
		Name: name, Arity: -3, Flags: flags, Refine: refine, Keys: []engine.KeySpec{engine.CountedKeys(2, access)},
		Group: engine.Scripting, Summary: summary, Run: run,
		Difference: "In a cluster it may use the keys of one slot, declared or not.",
	}
}

func splitArguments(c *engine.Call, notNumber engine.Error) (keys, args [][]byte, err error) {
	rest := c.Args[3:]
	switch n, ok := resp.ParseInt(c.Args[2]); {
	case !ok:
		return nil, nil, notNumber
	case n > int64(len(rest)):
		return nil, nil, engine.Error("ERR Number of keys can't be greater than number of args")
	case n < 0:
		return nil, nil, engine.Error("ERR Number of keys can't be negative")
	default:
		return rest[:n], rest[n:], nil
	}
}

// policy is what a script says about itself.
type policy struct {
	flags script.Flags
	// declared is false for a script without a shebang, which is refused only
	// when it gets to a command that cannot run.
	declared bool
}

func (p policy) has(flag script.Flags) bool { return p.flags&flag != 0 }

// refine returns the flags under which the script is admitted.
func (p policy) refine(flags engine.Flags) engine.Flags {
	if !p.has(script.AllowStale) {
		flags &^= engine.Stale
	}
	switch {
	case p.has(script.NoWrites), flags&engine.ReadOnly != 0:
		return flags
	case !p.declared:
		return flags | engine.MayWrite
	case p.has(script.AllowOOM):
		return flags | engine.Write
	}
	return flags | engine.Write | engine.DenyOOM
}

// A program is a script or a function.
type program interface {
	Run(host script.Host, keys, args [][]byte, out *resp.Writer)
}

// host is one run of a program.
type host struct {
	family   *Family
	call     *engine.Call
	kind     *kind
	request  [][]byte
	readOnly bool
	// frugal means that the run must not start to write while memory is full.
	frugal bool
	calls  int
	// started is set at the first poll, so that a short run reads no clock.
	started time.Time
	// paced is the age up to which its time has been charged.
	paced      time.Duration
	long, busy bool
	killed     atomic.Bool
}

var hosts = sync.Pool{New: func() any { return new(host) }}

func (f *Family) run(c *engine.Call, code program, p policy, k *kind, keys, args [][]byte) (err error) {
	readOnly := c.Spec.Flags&engine.ReadOnly != 0
	switch {
	case p.has(script.NoCluster) && c.Sharded() && !c.Proxied():
		return engine.Error("ERR Can not run script on cluster, 'no-cluster' flag is set.")
	case readOnly && p.declared && !p.has(script.NoWrites):
		return engine.Error("ERR Can not execute a script with write flag using *_ro command.")
	}
	h := hosts.Get().(*host) //nolint:forcetypeassert // the pool holds only hosts
	h.family, h.call, h.kind, h.request, h.readOnly = f, c, k, c.Args, readOnly || p.has(script.NoWrites)
	h.frugal = c.Full() && !p.declared
	code.Run(h, keys, args, c.Reply)
	if h.long {
		// A KILL that was answered with OK holds, even if the run has ended meanwhile.
		if f.long.remove(h); h.killed.Load() && !c.Abandoned() {
			err = h.end(k.killed)
		}
	}
	*h = host{}
	hosts.Put(h)
	return err
}

// Call implements script.Host.
func (h *host) Call(args [][]byte, reply *resp.Writer) error {
	if err := h.nest(args, reply); errors.Is(err, engine.ErrRunAgain) {
		return err
	} else if err != nil {
		reply.Error(engine.ErrorText(err))
	}
	return nil
}

func (h *host) nest(args [][]byte, reply *resp.Writer) error {
	c := h.call
	if h.calls++; h.calls > quickCalls {
		h.watch()
	}
	spec, err := c.Commands().Find(args)
	switch {
	case spec == nil && c.Commands().Command(args[0]) == nil:
		return errUnknown
	case spec == nil:
		return err
	case err != nil:
		return errArity
	case spec.Flags&engine.NoScript != 0:
		return engine.ErrNoScript
	case spec.Flags&engine.Stale == 0 && !c.Settings.ReplicaServeStaleData && c.State().Stale:
		return errStale
	case h.readOnly && spec.Flags&(engine.Write|engine.MayWrite) != 0:
		return errReadOnlyScript
	case h.frugal && spec.Flags&engine.DenyOOM != 0:
		return c.OutOfMemory()
	case spec.Flags&engine.DenyOOM != 0 && !c.HasRoom(0):
		return engine.ErrMemoryLimit // half a script is better than no node
	case spec.Flags&engine.Write != 0:
		h.frugal = false
	}
	return c.CallFromScript(spec, args, reply)
}

// Permits implements script.Host.
func (h *host) Permits(args [][]byte) (bool, error) {
	spec, err := h.call.Commands().Find(args)
	if spec == nil {
		return false, engine.Error("ERR Invalid command passed to server.acl_check_cmd()")
	} else if err != nil {
		return false, engine.Error("ERR Wrong number of args for server.acl_check_cmd()")
	}
	return h.call.May(spec, args), nil
}

// Propagate implements script.Host. Every write is logged all the same, since a
// failover or a move would lose one that was not.
func (*host) Propagate(script.Targets) {}

// Log implements script.Host.
func (h *host) Log(level slog.Level, message string) {
	h.family.logger.Log(context.Background(), level, "a script says", "message", message)
}
