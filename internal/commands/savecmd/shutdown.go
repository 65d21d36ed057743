package savecmd

import (
	"context"
	"io"
	"net"

	"shoal/internal/engine"
	"shoal/internal/persistence"
)

func (f family) shutdown(c *engine.Call) error {
	var save, noSave, now, force, abort bool
	for i := 1; i < len(c.Args); i++ {
		switch {
		case c.Is(i, "SAVE"):
			save = true
		case c.Is(i, "NOSAVE"):
			noSave = true
		case c.Is(i, "NOW"):
			now = true
		case c.Is(i, "FORCE"):
			force = true
		case c.Is(i, "ABORT"):
			abort = true
		default:
			return engine.ErrSyntax
		}
	}
	choice := persistence.SaveIfRules
	switch {
	case save && noSave, abort && (save || noSave || now || force):
		return engine.ErrSyntax
	case abort:
		return engine.Error("ERR No shutdown in progress.")
	case save:
		choice = persistence.SaveAlways
	case noSave:
		choice = persistence.SaveNever
	}
	resume := f.scripts()
	// A client may send SHUTDOWN and leave.
	if f.files.PrepareShutdown(context.WithoutCancel(c.Context()), choice, force) != nil {
		resume()
		return engine.Error("ERR Errors trying to SHUTDOWN. Check logs.")
	}
	f.stop()
	// The client learns of the end when its connection closes with the server.
	c.TakeOver(func(conn net.Conn, _ []byte) { _, _ = io.Copy(io.Discard, conn) })
	return nil
}
