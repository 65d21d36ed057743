package filtercmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func bloomInfoCommands() []*engine.Spec {
	return []*engine.Spec{
		{Name: "BF.CARD", Arity: 2, Flags: looks, Keys: readsKey, Run: bloomCard, Summary: "Returns how many items were new to a Bloom filter."},
		{Name: "BF.INFO", Arity: -2, Flags: looks, Keys: readsKey, Run: bloomInfo, Summary: "Describes a Bloom filter."},
		{Name: "BF.DEBUG", Arity: 2, Flags: looks, Keys: readsKey, Run: bloomDebug, Summary: "Describes each sub-filter of a Bloom filter."},
	}
}

func cuckooInfoCommands() []*engine.Spec {
	return []*engine.Spec{
		{Name: "CF.INFO", Arity: 2, Flags: looks, Keys: readsKey, Run: cuckooInfo, Summary: "Describes a cuckoo filter."},
		{Name: "CF.DEBUG", Arity: 2, Flags: looks, Keys: readsKey, Run: cuckooDebug, Summary: "Describes a cuckoo filter in one line."},
	}
}

// A figure is one field of BF.INFO or CF.INFO.
type figure struct {
	name string
	n    int
}

// absent is a figure's number if it has none.
const absent = -1

func (f figure) writeNumber(w *resp.Writer) {
	if f.n == absent {
		w.Null()
	} else {
		w.Count(f.n)
	}
}

func writeFigures(w *resp.Writer, figures []figure) {
	w.Map(len(figures))
	for _, f := range figures {
		w.Status(f.name)
		f.writeNumber(w)
	}
}

func bloomCard(c *engine.Call) error {
	switch f, err := bloom.read(c); {
	case errors.Is(err, errNotFound):
		c.Reply.Count(0)
	case err != nil:
		return err
	default:
		c.Reply.Count(f.Items())
	}
	return nil
}

// bloomSelectors choose one figure of BF.INFO, and are in their order.
var bloomSelectors = []string{"CAPACITY", "SIZE", "FILTERS", "ITEMS", "EXPANSION"}

func bloomInfo(c *engine.Call) error {
	if len(c.Args) > 3 {
		return wrongArity(c)
	}
	f, err := bloom.read(c)
	if err != nil {
		return err
	}
	figures := []figure{
		{"Capacity", f.Capacity()},
		{"Size", f.FullSize()},
		{"Number of filters", f.Tables()},
		{"Number of items inserted", f.Items()},
		{"Expansion rate", cmp.Or(f.Options().Expansion, absent)},
	}
	if len(c.Args) == 2 {
		writeFigures(c.Reply, figures)
		return nil
	}
	switch i := slices.IndexFunc(bloomSelectors, func(word string) bool { return c.Is(2, word) }); {
	case i < 0:
		return engine.Error("Invalid information value")
	case c.Reply.RESP3:
		writeFigures(c.Reply, figures[i:i+1])
	default:
		c.Reply.Array(1)
		figures[i].writeNumber(c.Reply)
	}
	return nil
}

func bloomDebug(c *engine.Call) error {
	f, err := bloom.read(c)
	if err != nil {
		return err
	}
	c.Reply.Array(1 + f.Tables())
	c.Reply.BulkString(fmt.Sprintf("size:%d", f.Items()))
	for _, l := range f.Layers() {
		c.Reply.BulkString(fmt.Sprintf("bytes:%d bits:%d hashes:%d hashwidth:64 capacity:%d size:%d ratio:%.6g",
			l.Bytes(), l.Hashes*l.Strip, l.Hashes, l.Capacity, l.Items, l.ErrorRate))
	}
	return nil
}

func cuckooInfo(c *engine.Call) error {
	f, err := cuckoo.read(c)
	if err != nil {
		return err
	}
	o := f.Options()
	writeFigures(c.Reply, []figure{
		{"Size", f.FullSize()},
		{"Number of buckets", o.Buckets},
		{"Number of filters", f.Tables()},
		{"Number of items inserted", f.Items()},
		{"Number of items deleted", f.Deleted()},
		{"Bucket size", o.BucketSize},
		{"Expansion rate", o.Expansion},
		{"Max iterations", o.Iterations},
	})
	return nil
}

func cuckooDebug(c *engine.Call) error {
	f, err := cuckoo.read(c)
	if err != nil {
		return err
	}
	o := f.Options()
	c.Reply.BulkString(fmt.Sprintf("bktsize:%d buckets:%d items:%d deletes:%d filters:%d max_iterations:%d expansion:%d",
		o.BucketSize, o.Buckets, f.Items(), f.Deleted(), f.Tables(), o.Iterations, o.Expansion))
	return nil
}
