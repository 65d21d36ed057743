package proxy

import (
	"cmp"
	"slices"

	"shoal/internal/wire/resp"
	"shoal/slots"
)

func splitVerbs() map[string]verb {
	counting := verb{run: splitting(1, sum)}
	return map[string]verb{
		"mget": {run: splitting(1, inKeyOrder)}, "mset": {run: splitting(2, first)},
		"del": counting, "unlink": counting, "exists": counting, "touch": counting,
	}
}

// splitting returns a command whose arguments are groups of that width, each
// with a key first. Under the loose order it becomes one request for each slot.
func splitting(width int, merge merger) func(*client, call) error {
	return func(c *client, call call) error {
		args := call.args[1:]
		if len(args)%width != 0 {
			return call.spec.WrongArity()
		}
		if l := c.loop; len(args) > width && (!l.loose() || l.routes.Standalone) {
			return c.forward(call)
		} else if len(args) == width {
			c.forwardTo(slots.Of(args[0]), call)
			return nil
		}
		type place struct {
			slot slots.Slot
			key  int32
		}
		places := make([]place, len(args)/width)
		for i := range places {
			places[i] = place{slots.Of(args[i*width]), int32(i)}
		}
		slices.SortFunc(places, func(a, b place) int { return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(a.key, b.key)) })
		if places[0].slot == places[len(places)-1].slot {
			c.forwardTo(places[0].slot, call)
			return nil
		}
		requests, parts := make([]*request, 0, min(len(places), slots.Count)), make([]int32, len(places))
		for len(places) > 0 {
			n := 1
			for n < len(places) && places[n].slot == places[0].slot {
				n++
			}
			r := c.newRequest(places[0].slot, call.traits)
			w := resp.Writer{Buf: r.data}
			w.Array(1 + n*width)
			w.Bulk(call.args[0])
			for _, p := range places[:n] {
				parts[p.key] = int32(len(requests))
				for _, arg := range args[int(p.key)*width:][:width] {
					w.Bulk(arg)
				}
			}
			r.data, r.lane = w.Buf, c.laneFor(call.traits)
			requests, places = append(requests, r), places[n:]
		}
		c.gather(c.merging(merge, parts), requests...)
		return nil
	}
}
