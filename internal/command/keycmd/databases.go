package keycmd

import (
	"cmp"
	"math"

	"shoal/internal/command"
)

const (
	onlyDatabaseZero = "There is only database 0."

	errNoDatabase command.Error = "ERR DB index is out of range"
)

func databaseCommands() []*command.Spec {
	return []*command.Spec{{
		Name: "MOVE", Arity: 3, Flags: writing, Keys: command.FirstKey(command.RW | command.Reads | command.Updates),
		Summary: "Moves a key to another database.", Difference: onlyDatabaseZero,
		Run: func(c *command.Call) error { return cmp.Or[error](checkDatabase(c, 2), errSameKey) },
	}, {
		Name: "SWAPDB", Arity: 3, Flags: writing, Group: command.Server, Categories: command.DangerousCategory,
		Summary: "Swaps two databases.", Difference: onlyDatabaseZero,
		Run: func(c *command.Call) error {
			first, firstErr := database(c, 1)
			second, secondErr := database(c, 2)
			switch {
			case c.Sharded():
				return command.Error("ERR SWAPDB is not allowed in cluster mode")
			case firstErr != nil:
				return command.Error("ERR invalid first DB index")
			case secondErr != nil:
				return command.Error("ERR invalid second DB index")
			case first != 0 || second != 0:
				return errNoDatabase
			}
			c.Reply.OK()
			return nil
		},
	}}
}

func database(c *command.Call, i int) (int64, error) {
	n, err := c.Int(i)
	if n < math.MinInt32 || n > math.MaxInt32 {
		err = command.Error("ERR value is out of range, value must between -2147483648 and 2147483647")
	}
	return n, err
}

// checkDatabase refuses argument i unless it names database 0.
func checkDatabase(c *command.Call, i int) error {
	n, err := database(c, i)
	if err == nil && n != 0 {
		return errNoDatabase
	}
	return err
}
