// Package filtercmd holds the commands on Bloom and cuckoo filters, with the replies
// and errors of RedisBloom. It may import whatever a command family may.
package filtercmd

import (
	"errors"
	"fmt"
	"slices"

	"shoal/internal/config"
	"shoal/internal/data/filter"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

// Commands returns the family.
func Commands() []*engine.Spec {
	return slices.Concat(
		inGroup(engine.BloomFilters, slices.Concat(bloomCommands(), bloom.commands(), bloomInfoCommands())),
		inGroup(engine.CuckooFilters, slices.Concat(cuckooCommands(), cuckoo.commands(), cuckooInfoCommands())),
	)
}

func inGroup(group engine.Group, specs []*engine.Spec) []*engine.Spec {
	for _, spec := range specs {
		spec.Group = group
	}
	return specs
}

const (
	grows = engine.Write | engine.DenyOOM
	looks = engine.ReadOnly | engine.Fast

	errNotFound engine.Error = "ERR not found"
	errExists   engine.Error = "ERR item exists"
	errUnknown  engine.Error = "Unknown argument received"
	errCapacity engine.Error = "Bad capacity"
)

var (
	readsKey   = engine.FirstKey(engine.RO | engine.Reads)
	insertsKey = engine.FirstKey(engine.RW | engine.Inserts)
	// An addition's reply tells whether the item was there.
	addsToKey = engine.FirstKey(engine.RW | engine.Reads | engine.Inserts)
)

type tester interface {
	filter.Filter
	Has(item []byte) bool
}

// kind is one of the two types, with what its commands share.
type kind[F tester] struct {
	valueType value.Type
	// prefix starts the names of its commands, and noun names it in their summaries.
	prefix, noun string
	onLoad       engine.Event
	chunks       chunkDialect
}

func event(name string) engine.Event { return engine.Event{Class: config.ModuleEvents, Name: name} }

func (k kind[F]) commands() []*engine.Spec {
	return []*engine.Spec{
		{
			Name: k.prefix + "EXISTS", Arity: 3, Flags: looks, Keys: readsKey, Run: k.exists,
			Summary: "Tells whether an item may be in a " + k.noun + ".",
		},
		{
			Name: k.prefix + "MEXISTS", Arity: -3, Flags: looks, Keys: readsKey,
			Summary: "Tells whether each of some items may be in a " + k.noun + ".",
			Run: func(c *engine.Call) error {
				c.Reply.Array(len(c.Args) - 2)
				return k.exists(c)
			},
		},
		{
			Name: k.prefix + "SCANDUMP", Arity: 3, Flags: engine.ReadOnly, Keys: readsKey, Run: k.scanDump,
			Summary: "Returns the next chunk of a " + k.noun + ".", Difference: "The chunks load only in Shoal.",
		},
		{
			Name: k.prefix + "LOADCHUNK", Arity: 4, Flags: grows, Keys: engine.FirstKey(engine.RW | engine.Updates), Run: k.loadChunk,
			Summary: "Stores a chunk of a " + k.noun + ".", Difference: "Takes only Shoal's chunks.",
		},
	}
}

// read returns the first key's filter, or errNotFound.
func (k kind[F]) read(c *engine.Call) (f F, err error) {
	v, _, err := c.Get(c.Args[1], k.valueType)
	return k.unwrap(v, err)
}

func (kind[F]) unwrap(v value.Value, err error) (F, error) {
	f, found := v.Object.(F)
	if err == nil && !found {
		err = errNotFound
	}
	return f, err
}

// edit is read for a filter that will be changed, and then given to save with v.
func (k kind[F]) edit(c *engine.Call) (f F, v value.Value, err error) {
	v, _, err = c.Edit(c.Args[1], k.valueType)
	f, err = k.unwrap(v, err)
	return f, v, err
}

func save(c *engine.Call, v value.Value, e engine.Event) {
	c.Keys.Put(c.Args[1], v)
	c.Notify(e, c.Args[1])
}

// editOrMake is edit that takes a missing key's filter from create. The caller must then save it.
func (k kind[F]) editOrMake(c *engine.Call, mayCreate bool, create func(*value.Heap) (F, error)) (f F, v value.Value, err error) {
	if f, v, err = k.edit(c); mayCreate && errors.Is(err, errNotFound) {
		if f, err = create(c.Keys.Heap(c.Args[1])); err == nil {
			v.Object, err = f, admit(c, f)
		}
	}
	return f, v, err
}

// room is how large a filter may be. One takes its memory only as items arrive, so
// without this a short request could take gigabytes, and evict every other key.
// A log holds only what its writer had room for.
func room(c *engine.Call) int {
	if c.Replaying() {
		return filter.MaxBytes
	}
	return int(min(c.Budgets().Keys, filter.MaxBytes))
}

// admit frees and refuses a new filter for which there is no room.
func admit(c *engine.Call, f filter.Filter) error {
	if f.Fits(room(c)) {
		return nil
	}
	f.Free()
	return filter.ErrRoom
}

// logWithout leaves the request's last items out of the log, whose reader would have room for them.
func logWithout(c *engine.Call, items int) {
	if items > 0 {
		c.LogCommand(c.Spec.Name, c.Args[1:len(c.Args)-items]...)
	}
}

// reserve stores a new filter under a key that must be missing.
func (k kind[F]) reserve(c *engine.Call, e engine.Event, create func(*value.Heap) (filter.Filter, error)) error {
	if v, found := c.Keys.Peek(c.Args[1]); found && v.Type == k.valueType {
		return errExists
	} else if found {
		return engine.ErrWrongType
	}
	f, err := create(c.Keys.Heap(c.Args[1]))
	if err == nil {
		err = admit(c, f)
	}
	if err != nil {
		return err
	}
	save(c, value.Value{Type: k.valueType, Object: f}, e)
	return c.OK()
}

// exists takes a key of another type for an empty filter, as RedisBloom does.
func (k kind[F]) exists(c *engine.Call) error {
	f, err := k.read(c)
	for _, item := range c.Args[2:] {
		c.Reply.Bool(err == nil && f.Has(item))
	}
	return nil
}

func wrongArity(c *engine.Call) error {
	return fmt.Errorf("wrong number of arguments for '%s' command", c.Spec.FullName())
}

// bounded is a whole number among the arguments, with the two ways to refuse it.
type bounded struct {
	low, high int64
	malformed engine.Error
	// outside takes the bounds. If it is empty, malformed serves.
	outside string
}

func (b bounded) parse(arg []byte) (int, error) {
	n, ok := resp.ParseInt(arg)
	switch {
	case ok && b.low <= n && n <= b.high:
		return int(n), nil
	case ok && b.outside != "":
		return 0, engine.Error(fmt.Sprintf(b.outside, b.low, b.high))
	}
	return 0, b.malformed
}

// itemsAfterOptions returns what follows ITEMS. It calls option for each word before
// it, with the argument after that word, and option says whether it used that too.
func itemsAfterOptions(c *engine.Call, option func(word, next []byte) (usedNext bool, err error)) ([][]byte, error) {
	for i := 2; i+1 < len(c.Args); i++ {
		if c.Is(i, "ITEMS") {
			return c.Args[i+1:], nil
		}
		usedNext, err := option(c.Args[i], c.Args[i+1])
		if err != nil {
			return nil, err
		}
		if usedNext {
			i++
		}
	}
	return nil, wrongArity(c)
}
