package proxy

import (
	"slices"
	"time"

	"shoal/internal/commands/connectioncmd"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/wire/resp"
)

// pause is a loop's CLIENT PAUSE. Its clients wait before their commands
// are sent, where they cannot hold up a link that others share.
type pause struct {
	kind  admission.ClientPause
	until time.Duration
}

// extendPause keeps the stricter kind and the later end, as a node does.
func (l *loop) extendPause(kind admission.ClientPause, duration time.Duration) {
	l.pause = pause{max(l.pause.kind, kind), max(l.pause.until, l.Now+duration)}
}

func (l *loop) unpause() {
	l.pause = pause{}
	for c := range l.allClients() {
		if c.paused {
			c.paused = false
			c.activate()
		}
	}
}

// heldBackBy reports whether a command must wait for the end of the pause.
func (c *client) heldBackBy(kind admission.ClientPause, v *verb) bool {
	switch t := c.transaction; {
	case v.spec.Flags&engine.NoAuth != 0 || v.spec.Name == "UNPAUSE":
		return false
	case kind == admission.PauseOfAll:
		return true
	case t != nil:
		return v.spec.Name == "EXEC" && t.traits&writes != 0
	}
	return v.traits&writes != 0
}

// pauseClients also pauses the nodes' writes, which holds back expiry and the writes of other proxies.
// A pause of all there would stop the proxy's own requests, UNPAUSE's connection among them.
func (c *client) pauseClients(call call) error {
	if len(call.args) > 4 {
		return engine.Misused("CLIENT", string(call.args[1]))
	}
	if _, _, err := connectioncmd.ParsePause(call.args); err != nil {
		return err
	}
	c.inquire(call, resp.AppendCommand(nil, "CLIENT", "PAUSE", "0", "WRITE"), func(q inquiry, _ *findings) {
		c.change(resp.AppendCommand(nil, "CLIENT", "PAUSE", string(q.Args[2]), "WRITE"), c.loop.masters, first)
	})
	return nil
}

func (c *client) unpauseClients(call call) error {
	data := slices.Clone(call.raw)
	c.inquire(call, data, func(inquiry, *findings) { c.change(data, c.loop.liveNodes(c.loop.nodes()), first) })
	return nil
}
