// Package hllcmd has the HyperLogLog commands. It may import what package command does.
package hllcmd

import (
	"sync"

	"shoal/internal/data/hyperloglog"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/storage"
)

// Commands returns the family.
func Commands() []*engine.Spec { return []*engine.Spec{add, count, merge, debug, selfTest} }

const (
	errNotSketch engine.Error = "WRONGTYPE Key is not a valid HyperLogLog string value."
	errCorrupt   engine.Error = "INVALIDOBJ Corrupted HLL object detected"
)

// sketchOf takes the results of Call.Get or Call.Edit. A missing key is an empty sketch.
func sketchOf(v value.Value, found bool, err error) (hyperloglog.Sketch, error) {
	if err != nil {
		return nil, err
	}
	if !found {
		return hyperloglog.New(), nil
	}
	sketch, ok := hyperloglog.From(v.Bytes)
	if !ok {
		return nil, errNotSketch
	}
	return sketch, nil
}

// buffer holds a sparse sketch of the default hll-sparse-max-bytes while that changes.
type buffer [3000]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// update runs change on the first key's sketch, and stores it if it is new or changed.
func update(c *engine.Call, change func(*hyperloglog.Sketch) (changed bool, err error)) (stored bool, err error) {
	v, found, err := c.Edit(c.Args[1], value.String)
	sketch, err := sketchOf(v, found, err)
	if err != nil {
		return false, err
	}
	if !sketch.IsDense() {
		buffer := buffers.Get().(*buffer) //nolint:forcetypeassert // the pool holds nothing else
		defer buffers.Put(buffer)
		sketch = append(buffer[:0], sketch...)
	}
	changed, err := change(&sketch)
	if err != nil {
		return false, errCorrupt
	}
	if !found {
		sketch.Invalidate()
	} else if !changed {
		return false, nil
	}
	v.Bytes = sketch
	c.Keys.Put(c.Args[1], v)
	c.Notify(onAdd, c.Args[1])
	return true, nil
}

var add = &engine.Spec{
	Name: "PFADD", Arity: -2, Flags: engine.Write | engine.DenyOOM | engine.Fast, Group: engine.HyperLogLogs,
	Keys:    engine.FirstKey(engine.RW | engine.Inserts),
	Summary: "Adds elements to a HyperLogLog.",
	Run: func(c *engine.Call) error {
		stored, err := update(c, func(sketch *hyperloglog.Sketch) (changed bool, err error) {
			for _, element := range c.Args[2:] {
				raised, err := sketch.Add(element, c.Settings.HLLSparseMaxBytes)
				if err != nil {
					return false, err
				}
				changed = changed || raised
			}
			return changed, nil
		})
		if err != nil {
			return err
		}
		c.Reply.Flag(stored)
		return nil
	},
}

// unite includes the sketches at all the keys, and reports whether one is dense.
func unite(c *engine.Call, union *hyperloglog.Registers) (dense bool, err error) {
	for _, key := range c.Args[1:] {
		sketch, err := sketchOf(c.Get(key, value.String))
		if err != nil {
			return false, err
		}
		if union.Include(sketch) != nil {
			return false, errCorrupt
		}
		dense = dense || sketch.IsDense()
	}
	return dense, nil
}

var count = &engine.Spec{
	Name: "PFCOUNT", Arity: -2, Flags: engine.ReadOnly | engine.MayWrite, Group: engine.HyperLogLogs,
	Keys:    []engine.KeySpec{engine.KeysFrom(1, engine.RW|engine.Reads)},
	Summary: "Estimates the number of distinct elements in some HyperLogLogs.",
	Run: func(c *engine.Call) error {
		estimate := estimateUnion
		if len(c.Args) == 2 {
			estimate = estimateOne
		}
		n, err := estimate(c)
		if err != nil {
			return err
		}
		c.Reply.Int(int64(n))
		return nil
	},
}

func estimateUnion(c *engine.Call) (uint64, error) {
	var union hyperloglog.Registers
	_, err := unite(c, &union)
	return union.Estimate(), err
}

// estimateOne uses the count that is cached in the sketch. That is part of the
// value, so a replica leaves it to its master to refresh.
func estimateOne(c *engine.Call) (uint64, error) {
	key := c.Args[1]
	sketch, err := sketchOf(c.Get(key, value.String))
	if err != nil {
		return 0, err
	}
	if cached, fresh := sketch.Cached(); fresh {
		return cached, nil
	}
	var registers hyperloglog.Registers
	if registers.Include(sketch) != nil {
		return 0, errCorrupt
	}
	estimate := registers.Estimate()
	if c.Keys.Expiry != storage.Hide {
		v, _ := c.Keys.Edit(key)
		hyperloglog.Sketch(v.Bytes).SetCached(estimate)
		c.Keys.Put(key, v)
	}
	return estimate, nil
}

var merge = &engine.Spec{
	Name: "PFMERGE", Arity: -2, Flags: engine.Write | engine.DenyOOM, Group: engine.HyperLogLogs,
	Keys:    []engine.KeySpec{engine.Key(1, engine.RW|engine.Reads|engine.Inserts), engine.KeysFrom(2, engine.RO|engine.Reads)},
	Summary: "Adds to a HyperLogLog all the elements of others.",
	Run: func(c *engine.Call) error {
		var union hyperloglog.Registers
		dense, err := unite(c, &union)
		if err != nil {
			return err
		}
		if _, err := update(c, func(sketch *hyperloglog.Sketch) (bool, error) {
			if dense {
				if err := sketch.MakeDense(); err != nil {
					return false, err
				}
			}
			return true, sketch.RaiseTo(&union, c.Settings.HLLSparseMaxBytes)
		}); err != nil {
			return err
		}
		return c.OK()
	},
}
