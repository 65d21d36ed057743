package hllcmd

import (
	"fmt"

	"shoal/internal/data/hyperloglog"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

var selfTest = &engine.Spec{
	Name: "PFSELFTEST", Arity: 1, Flags: engine.Admin | engine.OffLoop, Group: engine.HyperLogLogs,
	Summary: "Checks the encodings and the estimates of HyperLogLogs.",
	Run: func(c *engine.Call) error {
		if err := hyperloglog.SelfTest(); err != nil {
			return engine.Error("TESTFAILED " + err.Error())
		}
		return c.OK()
	},
}

var debug = &engine.Spec{
	Name: "PFDEBUG", Arity: 3, Flags: engine.Write | engine.DenyOOM | engine.Admin, Group: engine.HyperLogLogs,
	Keys:       []engine.KeySpec{engine.Key(2, engine.RW|engine.Reads)},
	Summary:    "Shows the registers or the encoding of a HyperLogLog, or makes it dense.",
	Difference: "`SIMD` is always `disabled`.",
	Run:        inspect,
}

func inspect(c *engine.Call) error {
	if c.Is(1, "SIMD") {
		if !c.Is(2, "ON") && !c.Is(2, "OFF") {
			return engine.Error("ERR Argument must be ON or OFF")
		}
		c.Reply.Status("disabled")
		return nil
	}
	v, found, err := c.Edit(c.Args[2], value.String)
	sketch, err := sketchOf(v, found, err)
	switch {
	case err != nil:
		return err
	case !found:
		return engine.Error("ERR The specified key does not exist")
	case c.Is(1, "ENCODING") && sketch.IsDense():
		c.Reply.Status("dense")
	case c.Is(1, "ENCODING"):
		c.Reply.Status("sparse")
	case c.Is(1, "DECODE") && sketch.IsDense():
		return engine.Error("ERR HLL encoding is not sparse")
	case c.Is(1, "DECODE"):
		c.Reply.BulkString(sketch.Runs())
	case c.Is(1, "TODENSE"):
		c.Reply.Flag(!sketch.IsDense())
		return makeDense(c, sketch, v.ExpireAt)
	case c.Is(1, "GETREG"):
		var registers hyperloglog.Registers
		if registers.Include(sketch) != nil {
			return errCorrupt
		}
		c.Reply.Array(registers.Len())
		for rank := range registers.Ranks() {
			c.Reply.Int(int64(rank))
		}
		return makeDense(c, sketch, v.ExpireAt)
	default:
		return engine.Error(fmt.Sprintf("ERR Unknown PFDEBUG subcommand '%s'", c.Args[1]))
	}
	return nil
}

// makeDense logs the result, since the reader of the log may not know PFDEBUG.
func makeDense(c *engine.Call, sketch hyperloglog.Sketch, expireAt int64) error {
	if sketch.IsDense() {
		return nil
	} else if sketch.MakeDense() != nil {
		return errCorrupt
	}
	c.Keys.Put(c.Args[2], value.Value{Bytes: sketch, ExpireAt: expireAt})
	c.LogCommand("SET", c.Args[2], sketch, []byte("KEEPTTL"))
	return nil
}
