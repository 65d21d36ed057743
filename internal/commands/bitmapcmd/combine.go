package bitmapcmd

import (
	"fmt"
	"slices"

	"shoal/internal/data/bitmap"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

// operator is what BITOP does.
type operator struct {
	word string
	// apply fills result, which is all zeros and as long as the longest source.
	apply func(result []byte, sources [][]byte)
	// contrasts says that it sets the first source against the others, so that there must be some.
	contrasts bool
	// redisOnly says that the reader of the log may not know it.
	redisOnly bool
}

func fold(combine func(dst, src []byte)) func([]byte, [][]byte) {
	return func(result []byte, sources [][]byte) {
		copy(result, sources[0])
		for _, source := range sources[1:] {
			combine(result, source)
		}
	}
}

// againstFirst combines the first source into the union of the others.
func againstFirst(combine func(dst, src []byte)) func([]byte, [][]byte) {
	return func(result []byte, sources [][]byte) {
		fold(bitmap.Or)(result, sources[1:])
		combine(result, sources[0])
	}
}

var operators = []operator{
	{word: "AND", apply: fold(bitmap.And)},
	{word: "OR", apply: fold(bitmap.Or)},
	{word: "XOR", apply: fold(bitmap.Xor)},
	{word: "NOT", apply: func(result []byte, sources [][]byte) {
		copy(result, sources[0])
		bitmap.Not(result)
	}},
	{word: "DIFF", apply: fold(bitmap.Clear), contrasts: true, redisOnly: true},
	{word: "DIFF1", apply: againstFirst(bitmap.Clear), contrasts: true, redisOnly: true},
	{word: "ANDOR", apply: againstFirst(bitmap.And), contrasts: true, redisOnly: true},
	{word: "ONE", apply: bitmap.Single, redisOnly: true},
}

func parseOperator(c *engine.Call) (*operator, error) {
	switch i := slices.IndexFunc(operators, func(op operator) bool { return c.Is(1, op.word) }); {
	case i < 0:
		return nil, engine.ErrSyntax
	case c.Is(1, "NOT") && len(c.Args) > 4:
		return nil, engine.Error("ERR BITOP NOT must be called with a single source key.")
	case operators[i].contrasts && len(c.Args) == 4:
		return nil, engine.Error(fmt.Sprintf("ERR BITOP %s must be called with at least two source keys.", operators[i].word))
	default:
		return &operators[i], nil
	}
}

var bitOp = &engine.Spec{
	Name: "BITOP", Arity: -4, Flags: engine.Write | engine.DenyOOM, Group: engine.Bitmaps,
	Keys:    []engine.KeySpec{engine.Key(2, engine.OW|engine.Updates), engine.KeysFrom(3, engine.RO|engine.Reads)},
	Summary: "Combines strings bit by bit, and stores the result.",
	Run: func(c *engine.Call) error {
		op, err := parseOperator(c)
		if err != nil {
			return err
		}
		target, sources, size := c.Args[2], make([][]byte, 0, len(c.Args)-3), 0
		for _, key := range c.Args[3:] {
			v, _, err := c.Get(key, value.String)
			if err != nil {
				return err
			}
			sources, size = append(sources, v.Bytes), max(size, len(v.Bytes))
		}
		if err := c.CheckGrowth(0, 2*size); err != nil { // it is built aside
			return err
		}
		if c.Reply.Count(size); size == 0 {
			if c.Delete(target) {
				c.LogCommand("DEL", target)
			}
			return nil
		}
		var draft pack.Draft
		defer draft.Release()
		result := draft.Splice(0, 0, size)[:size]
		clear(result)
		op.apply(result, sources)
		c.Keys.Put(target, value.Value{Bytes: result})
		if c.Notify(onSet, target); op.redisOnly {
			c.LogCommand("SET", target, result)
		}
		return nil
	},
}
