package keycmd

import (
	"cmp"
	"math"

	"shoal/internal/engine"
)

const (
	onlyDatabaseZero = "There is only database 0."

	errNoDatabase engine.Error = "ERR DB index is out of range"
)

func databaseCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "MOVE", Arity: 3, Flags: writing, Keys: engine.FirstKey(engine.RW | engine.Reads | engine.Updates),
		Summary: "Moves a key to another database.", Difference: onlyDatabaseZero,
		Run: func(c *engine.Call) error { return cmp.Or[error](checkDatabase(c, 2), errSameKey) },
	}, {
		Name: "SWAPDB", Arity: 3, Flags: writing, Group: engine.Server, Categories: engine.DangerousCategory,
		Summary: "Swaps two databases.", Difference: onlyDatabaseZero,
		Run: func(c *engine.Call) error {
			first, firstErr := database(c, 1)
			second, secondErr := database(c, 2)
			switch {
			case c.Sharded():
				return engine.Error("ERR SWAPDB is not allowed in cluster mode")
			case firstErr != nil:
				return engine.Error("ERR invalid first DB index")
			case secondErr != nil:
				return engine.Error("ERR invalid second DB index")
			case first != 0 || second != 0:
				return errNoDatabase
			}
			return c.OK()
		},
	}}
}

func database(c *engine.Call, i int) (int64, error) {
	n, err := c.Int(i)
	if n < math.MinInt32 || n > math.MaxInt32 {
		err = engine.Error("ERR value is out of range, value must between -2147483648 and 2147483647")
	}
	return n, err
}

// checkDatabase refuses argument i unless it names database 0.
func checkDatabase(c *engine.Call, i int) error {
	n, err := database(c, i)
	if err == nil && n != 0 {
		return errNoDatabase
	}
	return err
}
