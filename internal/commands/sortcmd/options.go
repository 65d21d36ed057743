package sortcmd

import (
	"bytes"
	"cmp"
	"slices"

	"shoal/internal/data/hash"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/slots"
)

type options struct {
	descending, alphabetic, unsorted bool
	offset, count                    int64
	by                               pattern // nil to sort by the elements
	gets                             []pattern
	store                            []byte
	stores                           bool
}

func parse(c *engine.Call) (o options, err error) {
	o.count = -1
	for i := 2; i < len(c.Args) && err == nil; i++ {
		switch left := len(c.Args) - i - 1; {
		case c.Is(i, "ASC"), c.Is(i, "DESC"):
			o.descending = c.Is(i, "DESC")
		case c.Is(i, "ALPHA"):
			o.alphabetic = true
		case c.Is(i, "LIMIT") && left >= 2:
			var countErr error
			o.offset, err = c.Int(i + 1)
			o.count, countErr = c.Int(i + 2)
			i, err = i+2, cmp.Or(err, countErr)
		case c.Is(i, "STORE") && left >= 1 && c.Spec.Flags&engine.Write != 0:
			i++
			o.store, o.stores = c.Args[i], true
		case c.Is(i, "BY") && left >= 1:
			i++
			if o.by = c.Args[i]; o.by.varies() {
				err = o.by.check(c, "BY")
			} else {
				o.unsorted = true
			}
		case c.Is(i, "GET") && left >= 1:
			i++
			o.gets = append(o.gets, c.Args[i])
			err = pattern(c.Args[i]).check(c, "GET")
		default:
			err = engine.ErrSyntax
		}
	}
	return o, err
}

// findKeys finds the sorted key, and the last one that STORE names.
func findKeys(dst, args [][]byte) [][]byte {
	store := 0
	for i := 2; i+1 < len(args); i++ {
		switch {
		case engine.Is(args[i], "STORE"):
			i++
			store = i
		case engine.Is(args[i], "BY"), engine.Is(args[i], "GET"):
			i++
		}
	}
	if dst = append(dst, args[1]); store > 0 {
		dst = append(dst, args[store])
	}
	return dst
}

func hasPattern(args [][]byte) bool {
	return slices.ContainsFunc(args[2:], func(arg []byte) bool { return pattern(arg).varies() })
}

// pattern names a string, or with "->" a field of a hash, for each element,
// which takes the place of its first star.
type pattern []byte

// itself is the pattern that stands for the element.
const itself = "#"

func (p pattern) varies() bool { return bytes.IndexByte(p, '*') >= 0 }

// check refuses a pattern unless the user may read every key and, in a cluster,
// the pattern's keys are in the sorted key's slot.
func (p pattern) check(c *engine.Call, option string) error {
	fixed := p
	if i := bytes.IndexAny(p, `*?[\`); i >= 0 {
		// Only a whole hash tag before the star keeps all the keys in one slot.
		if fixed = p[:i]; slots.Of(fixed) != slots.Of(slices.Concat(fixed, []byte("a"))) {
			fixed = nil
		}
	}
	if c.Sharded() && !c.Proxied() && !c.Replaying() && string(p) != itself && (fixed == nil || slots.Of(fixed) != slots.Of(c.Args[1])) {
		return engine.Error("ERR " + option + " option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.")
	}
	if !c.MayReadAnyKey() {
		return engine.Error("ERR " + option + " option of SORT denied due to insufficient ACL permissions.")
	}
	return nil
}

// lookup returns a copy of what the pattern names for an element, or nil.
func (p pattern) lookup(c *engine.Call, element []byte) []byte {
	if string(p) == itself {
		return element
	}
	prefix, rest, varies := bytes.Cut(p, []byte("*"))
	if !varies {
		return nil
	}
	c.Keys.TrimFetch()
	suffix, field, _ := bytes.Cut(rest, []byte("->"))
	if len(field) == 0 {
		if v, found, _ := c.Get(slices.Concat(prefix, element, rest), value.String); found {
			return own(v.Bytes)
		}
		return nil
	}
	v, _, _ := c.Get(slices.Concat(prefix, element, suffix), value.Hash)
	var h hash.Hash
	h.OpenAt(&v, c.Present())
	if record := h.Find(field); record != nil {
		return own(record.Value().Text(new(pack.Digits)))
	}
	return nil
}

// own returns a copy that is never nil.
func own(b []byte) []byte { return append([]byte{}, b...) }
