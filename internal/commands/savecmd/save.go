// Package savecmd has the commands that put the data on disk: SAVE and its kin,
// and SHUTDOWN. It may import engine and the packages below it.
package savecmd

import (
	"errors"

	"shoal/internal/engine"
	"shoal/internal/persistence"
)

type family struct {
	files   *persistence.Files
	stop    func()
	scripts Scripts
}

// Scripts ends long scripts for a SHUTDOWN. resume is called if that fails.
type Scripts func() (resume func())

// Commands returns the family. stop asks the node to close, and must not wait.
func Commands(files *persistence.Files, stop func(), scripts Scripts) []*engine.Spec {
	f := family{files, stop, scripts}
	const admin = engine.Admin | engine.NoScript
	return []*engine.Spec{{
		Name: "SAVE", Arity: 1, Flags: admin | engine.NoAsyncLoading | engine.NoMulti | engine.OffLoop, Group: engine.Server,
		Summary:    "Saves a snapshot, and replies when it is on disk.",
		Difference: "Other clients go on meanwhile.",
		Run:        f.save,
	}, {
		Name: "BGSAVE", Arity: -1, Flags: admin | engine.NoAsyncLoading | engine.OffLoop, Group: engine.Server,
		Summary:    "Saves a snapshot in the background.",
		Difference: "Does not fork, and may run beside a rewrite, so SCHEDULE changes nothing.",
		Run:        f.backgroundSave,
	}, {
		Name: "BGREWRITEAOF", Arity: 1, Flags: admin | engine.NoAsyncLoading, Group: engine.Server,
		Summary: "Rewrites the append-only file in the background.",
		Run:     f.rewrite,
	}, {
		Name: "LASTSAVE", Arity: 1, Flags: engine.Loading | engine.Stale | engine.Fast, Group: engine.Server,
		Categories: engine.AdminCategory | engine.DangerousCategory, Tips: []string{"nondeterministic_output"},
		Summary: "Returns when the last snapshot was saved.",
		Run: func(c *engine.Call) error {
			c.Reply.Int(files.LastSave().Unix())
			return nil
		},
	}, {
		Name: "SHUTDOWN", Arity: -1, Group: engine.Server,
		Flags:   admin | engine.Loading | engine.Stale | engine.NoMulti | engine.AllowBusy | engine.OffLoop,
		Summary: "Puts the data on disk and stops the server.",
		Run:     f.shutdown,
	}}
}

func saveError(err error) error {
	if errors.Is(err, persistence.ErrSaving) {
		return engine.Error("ERR Background save already in progress")
	}
	return err
}

func (f family) save(c *engine.Call) error {
	if err := f.files.Save(c.Context()); err != nil {
		return saveError(err)
	}
	return c.OK()
}

func (f family) backgroundSave(c *engine.Call) error {
	switch {
	case len(c.Args) == 2 && c.Is(1, "CANCEL"):
		if !f.files.CancelSave() {
			return engine.Error("ERR Background saving is currently not in progress or scheduled")
		}
		c.Reply.Status("Background saving cancelled")
		return nil
	case len(c.Args) > 2, len(c.Args) == 2 && !c.Is(1, "SCHEDULE"):
		return engine.ErrSyntax
	}
	cut, err := f.files.StartSave()
	if err != nil {
		return saveError(err)
	}
	// The cut waits for the slots that a transaction holds.
	if c.InTransaction() {
		c.Reply.Status("Background saving scheduled")
		return nil
	}
	select {
	case <-cut:
	case <-c.Context().Done():
	}
	c.Reply.Status("Background saving started")
	return nil
}

func (f family) rewrite(c *engine.Call) error {
	switch {
	case f.files.StartRewrite() != nil:
		return engine.Error("ERR Background append only file rewriting already in progress")
	case c.InTransaction():
		c.Reply.Status("Background append only file rewriting scheduled")
	default:
		c.Reply.Status("Background append only file rewriting started")
	}
	return nil
}

// Info returns the family's part of INFO.
func Info(files *persistence.Files) []engine.InfoSection {
	return []engine.InfoSection{{Name: "Persistence", Write: func(info *engine.Info) { files.Info(info) }}}
}
