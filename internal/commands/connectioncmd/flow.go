package connectioncmd

import (
	"errors"
	"math"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/wire/resp"
)

// flowCommands are the subcommands of CLIENT that hold back requests or replies.
func (f Family) flowCommands() *engine.Spec {
	return &engine.Spec{
		Name: "CLIENT", Arity: -2, Group: engine.Connection,
		Subcommands: []*engine.Spec{{
			Name: "PAUSE", Arity: -3, Flags: otherClients | engine.OffLoop,
			Summary:    "Holds back ALL commands, or each WRITE, and expiry, for some milliseconds.",
			Difference: "Replicas can connect during a pause, and a paused replica goes on following its master.",
			Run:        f.pause,
		}, {
			Name: "UNPAUSE", Arity: 2, Flags: otherClients,
			Summary:    "Ends a pause.",
			Difference: "Also runs during a pause of ALL.",
			Run: func(c *engine.Call) error {
				f.Control.UnpauseClients()
				return c.OK()
			},
		}, {
			Name: "REPLY", Arity: 3, Flags: ownClient | engine.NoMulti,
			Summary: "Turns this connection's replies ON or OFF, or makes it SKIP the next.",
			Run:     reply,
		}},
	}
}

// ParsePause reads the arguments of CLIENT PAUSE, of which there are three or four.
func ParsePause(args [][]byte) (admission.ClientPause, time.Duration, error) {
	kind := admission.PauseOfAll
	switch {
	case len(args) == 3 || engine.Is(args[3], "ALL"):
	case engine.Is(args[3], "WRITE"):
		kind = admission.PauseOfWrites
	default:
		return kind, 0, errors.New("CLIENT PAUSE mode must be WRITE or ALL")
	}
	millis, ok := resp.ParseInt(args[2])
	switch {
	case !ok:
		return kind, 0, errors.New("timeout is not an integer or out of range")
	case millis < 0:
		return kind, 0, errors.New("timeout is negative")
	case millis > math.MaxInt64-time.Now().UnixMilli():
		return kind, 0, errors.New("timeout is out of range")
	}
	const century = 100 * 365 * 24 * time.Hour // which a Duration can hold
	return kind, time.Duration(min(millis, century.Milliseconds())) * time.Millisecond, nil
}

func (f Family) pause(c *engine.Call) error {
	if len(c.Args) > 4 {
		return c.Misused()
	}
	kind, duration, err := ParsePause(c.Args)
	if err != nil {
		return err
	}
	f.Control.PauseClients(kind, duration)
	// The reply says that no write is running, unless this transaction's own locks forbid the wait.
	if c.Keys.Held() == 0 {
		f.Barrier()
	}
	return c.OK()
}

func reply(c *engine.Call) error {
	switch {
	case c.Is(2, "ON"):
		c.Client.SetReplies(true)
		c.Reply.OK()
	case c.Is(2, "OFF"):
		c.Client.SetReplies(false)
	case c.Is(2, "SKIP"):
		c.Client.SkipReply()
	default:
		return engine.ErrSyntax
	}
	return nil
}

func writePause(info *engine.Info, state *admission.State) {
	reason, left := "none", time.Duration(0)
	if state.ClientPause != admission.NoPause {
		reason, left = "client_pause", max(0, time.Until(state.ClientPauseEnd))
	}
	info.Text("paused_reason", reason)
	info.Text("paused_actions", [...]string{admission.NoPause: "none", admission.PauseOfWrites: "write", admission.PauseOfAll: "all"}[state.ClientPause])
	info.Int("paused_timeout_milliseconds", left.Milliseconds())
}

// Info returns the family's fields of INFO.
func (f Family) Info() engine.InfoSection {
	return engine.InfoSection{Name: "Clients", Write: func(info *engine.Info) {
		info.Int("watching_clients", f.Watches.Clients())
		info.Int("total_watched_keys", f.Watches.Keys())
		writePause(info, f.Control.State())
	}}
}
