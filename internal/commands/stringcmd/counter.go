package stringcmd

import (
	"math"
	"strconv"

	"shoal/internal/data/longdouble"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func counterCommands() []*engine.Spec {
	counter := func(name string, arity int, summary string, run func(*engine.Call) error) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: arity, Flags: writing | engine.Fast, Keys: engine.FirstKey(keyUpdated), Summary: summary, Run: run,
		}
	}
	return []*engine.Spec{
		counter("INCR", 2, "Adds one to an integer.", func(c *engine.Call) error { return add(c, 1) }),
		counter("DECR", 2, "Subtracts one from an integer.", func(c *engine.Call) error { return add(c, -1) }),
		counter("INCRBY", 3, "Adds to an integer.", func(c *engine.Call) error {
			n, err := c.Int(2)
			if err != nil {
				return err
			}
			return add(c, n)
		}),
		counter("DECRBY", 3, "Subtracts from an integer.", func(c *engine.Call) error {
			n, err := c.Int(2)
			if err != nil {
				return err
			}
			if n == math.MinInt64 {
				return engine.Error("ERR decrement would overflow")
			}
			return add(c, -n)
		}),
		counter("INCRBYFLOAT", 3, "Adds to a floating-point number.", addFloat),
		counter("INCREX", -2, "Adds to a number within bounds, and changes when it expires.", addWithin),
	}
}

func add(c *engine.Call, step int64) error {
	v, found, err := c.Edit(c.Args[1], value.String)
	if err != nil {
		return err
	}
	n, ok := resp.ParseInt(v.Bytes)
	if found && !ok {
		return engine.ErrNotInteger
	}
	sum := n + step
	if (sum < n) != (step < 0) {
		return engine.Error("ERR increment or decrement would overflow")
	}
	var scratch [20]byte
	digits := strconv.AppendInt(scratch[:0], sum, 10)
	copy(c.Keys.Resize(c.Args[1], len(digits)), digits)
	c.Notify(onIncrBy, c.Args[1])
	c.Reply.Int(sum)
	return nil
}

func addFloat(c *engine.Call) error {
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
		return engine.ErrNotFloat
	}
	sum, finite := n.Add(step)
	if !finite {
		return engine.Error("ERR increment would produce NaN or Infinity")
	}
	v.Bytes = sum.Text()
	c.Keys.Put(c.Args[1], v)
	c.Notify(onIncrByFloat, c.Args[1])
	c.Reply.Bulk(v.Bytes)
	// Another machine might round differently.
	c.LogCommand("SET", c.Args[1], v.Bytes, []byte("KEEPTTL"))
	return nil
}
