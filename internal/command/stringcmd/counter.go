package stringcmd

import (
	"math"
	"strconv"

	"shoal/internal/command"
	"shoal/internal/resp"
	"shoal/internal/value"
	"shoal/internal/value/longdouble"
)

func counterCommands() []*command.Spec {
	counter := func(name string, arity int, summary string, run func(*command.Call) error) *command.Spec {
		return &command.Spec{
			Name: name, Arity: arity, Flags: writing | command.Fast, Keys: command.FirstKey(keyUpdated), Summary: summary, Run: run,
		}
	}
	return []*command.Spec{
		counter("INCR", 2, "Adds one to an integer.", func(c *command.Call) error { return add(c, 1) }),
		counter("DECR", 2, "Subtracts one from an integer.", func(c *command.Call) error { return add(c, -1) }),
		counter("INCRBY", 3, "Adds to an integer.", func(c *command.Call) error {
			n, err := c.Int(2)
			if err != nil {
				return err
			}
			return add(c, n)
		}),
		counter("DECRBY", 3, "Subtracts from an integer.", func(c *command.Call) error {
			n, err := c.Int(2)
			if err != nil {
				return err
			}
			if n == math.MinInt64 {
				return command.Error("ERR decrement would overflow")
			}
			return add(c, -n)
		}),
		counter("INCRBYFLOAT", 3, "Adds to a floating-point number.", addFloat),
	}
}

func add(c *command.Call, step int64) error {
	v, found, err := c.Edit(c.Args[1], value.String)
	if err != nil {
		return err
	}
	n, ok := resp.ParseInt(v.Bytes)
	if found && !ok {
		return command.ErrNotInteger
	}
	sum := n + step
	if (sum < n) != (step < 0) {
		return command.Error("ERR increment or decrement would overflow")
	}
	var scratch [20]byte
	digits := strconv.AppendInt(scratch[:0], sum, 10)
	copy(c.Keys.Resize(c.Args[1], len(digits)), digits)
	c.Notify(onIncrBy, c.Args[1])
	c.Reply.Int(sum)
	return nil
}

func addFloat(c *command.Call) error {
	v, found, err := c.Edit(c.Args[1], value.String)
	if err != nil {
		return err
	}
	if !found {
		v.Bytes = []byte("0")
	}
	n, isNumber := longdouble.Parse(v.Bytes)
	step, stepIsNumber := longdouble.Parse(c.Args[2])
	if !isNumber || !stepIsNumber {
		return command.ErrNotFloat
	}
	sum, finite := n.Add(step)
	if !finite {
		return command.Error("ERR increment would produce NaN or Infinity")
	}
	v.Bytes = sum.Text()
	c.Keys.Put(c.Args[1], v)
	c.Notify(onIncrByFloat, c.Args[1])
	c.Reply.Bulk(v.Bytes)
	// Another machine might round differently.
	c.LogCommand("SET", c.Args[1], v.Bytes, []byte("KEEPTTL"))
	return nil
}
