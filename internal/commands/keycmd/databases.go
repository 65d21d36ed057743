package keycmd

import (
	"errors"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/engine"
)

var (
	onMoveFrom = engine.Event{Class: config.GenericEvents, Name: "move_from"}
	onMoveTo   = engine.Event{Class: config.GenericEvents, Name: "move_to"}
)

func databaseCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "MOVE", Arity: 3, Flags: writing | engine.CrossesDatabases, Keys: engine.FirstKey(engine.RW | engine.Reads | engine.Updates),
		Databases: func(args [][]byte) [][]byte { return args[2:] },
		Summary:   "Moves a key to another database.",
		Run:       move,
	}, {
		Name: "SWAPDB", Arity: 3, Flags: writing | engine.WholeKeyspace | engine.Recent, Group: engine.Server, Categories: engine.DangerousCategory,
		Databases: func(args [][]byte) [][]byte { return args[1:] },
		Summary:   "Swaps two databases.", Difference: "Also works in a cluster that has one shard, and through the proxy. A snapshot that is being taken starts again.",
		Run: swapDatabases, Split: splitSwap,
	}}
}

func move(c *engine.Call) error {
	key := c.Args[1]
	db, err := c.Database(2)
	switch {
	case err != nil:
		return err
	case db == c.Keys.DB:
		return errSameKey
	}
	moved := exists(c, key) && !existsIn(c, db, key) && c.Keys.Move(key, db, key)
	if c.Reply.Flag(moved); moved {
		c.Notify(onMoveFrom, key)
		c.In(db, func() { c.Notify(onMoveTo, key) })
	}
	return nil
}

func existsIn(c *engine.Call, db database.ID, key []byte) (found bool) {
	c.In(db, func() { found = exists(c, key) })
	return found
}

func swapDatabases(c *engine.Call) error {
	if c.Sharded() && !c.Proxied() && !c.Replaying() && !c.State().Routes.HasAllSlots() {
		return engine.Error("ERR SWAPDB is not allowed in cluster mode")
	}
	first, second, err := parseSwap(c)
	if err == nil {
		c.SwapDatabases(first, second)
	}
	return c.OKUnless(err)
}

func parseSwap(c *engine.Call) (first, second database.ID, err error) {
	first, firstErr := c.Database(1)
	second, secondErr := c.Database(2)
	switch {
	case firstErr != nil && !errors.Is(firstErr, engine.ErrNoDatabase):
		err = engine.Error("ERR invalid first DB index")
	case secondErr != nil && !errors.Is(secondErr, engine.ErrNoDatabase):
		err = engine.Error("ERR invalid second DB index")
	case firstErr != nil || secondErr != nil:
		err = engine.ErrNoDatabase
	}
	return first, second, err
}

// copyDatabases returns the arguments of COPY that follow DB.
func copyDatabases(args [][]byte) (numbers [][]byte) {
	for i := 3; i+1 < len(args); i++ {
		if engine.Is(args[i], "DB") {
			i++
			numbers = append(numbers, args[i])
		}
	}
	return numbers
}
