package keycmd

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"shoal/internal/commands/members"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/slots"
)

func splitFlush(c *engine.Call, s *engine.Steps) error {
	steps := s.SendToAll(c.Spec.Name, c.Args[1:]...)
	return s.Finally(func() error { return c.OKUnless(engine.FirstError(steps...)) })
}

func splitSwap(c *engine.Call, s *engine.Steps) error {
	if _, _, err := parseSwap(c); err != nil {
		return err
	}
	for _, step := range s.SendToAll("SWAPDB", c.Args[1:]...) {
		step.Vital = true // Another node may have fewer databases.
	}
	return c.OK()
}

func splitDBSize(c *engine.Call, s *engine.Steps) error {
	steps := s.SendToAll("DBSIZE")
	return s.Finally(func() error { return c.ReplySum(steps) })
}

// splitRandomKey gives each shard a chance in proportion to its keys.
func splitRandomKey(c *engine.Call, s *engine.Steps) error {
	sizes, keys := s.SendToAll("DBSIZE"), s.SendToAll("RANDOMKEY")
	return s.Finally(func() error {
		var chosen []byte
		var total int64
		for i, key := range keys {
			if size := max(1, sizes[i].Reply.Int()); !key.Reply.Null() {
				if total += size; rand.Int64N(total) < size {
					chosen = key.Reply.Text()
				}
			}
		}
		if total == 0 {
			c.Reply.Null()
		} else {
			c.Reply.Bulk(chosen)
		}
		return engine.FirstError(keys...)
	})
}

// splitKeys leaves out repeats, since a MIGRATE that failed can leave a key on two shards.
func splitKeys(c *engine.Call, s *engine.Steps) error {
	steps := s.SendToAll("KEYS", c.Args[1])
	return s.Finally(func() error {
		start, listed := c.Reply.Mark(), map[string]bool{}
		for _, step := range steps {
			for _, key := range members.Texts(step) {
				if !listed[string(key)] {
					listed[string(key)] = true
					c.Reply.Bulk(key)
				}
			}
		}
		c.Reply.ArrayAt(start, len(listed))
		return engine.FirstError(steps...)
	})
}

// splitScan has every shard scan from the cursor, and gives the keys up to where the first of them stopped.
func splitScan(c *engine.Call, s *engine.Steps) error {
	n, err := members.ParseCursor(c.Args[1])
	if err != nil {
		return err
	}
	cursor, routes := members.ShardsCursor(n), s.Routes()
	start := strconv.AppendUint(nil, cursor.For(masterOf(routes, cursor.Slot())), 10)
	pages := s.SendToAll("SCAN", append([][]byte{start}, c.Args[2:]...)...)
	return s.Finally(func() error {
		if err := engine.FirstError(pages...); err != nil {
			return err
		}
		end, next, partial := firstStop(routes, pages)
		mark, found := c.Reply.Mark(), 0
		for _, page := range pages {
			_, parts := page.Reply.Members()
			parts.Next()
			for _, keys := parts.Next().Members(); len(keys) > 0; {
				key := keys.Next()
				if slot := slots.Of(key.Text()); slot < end || page == partial {
					c.Reply.Buf, found = append(c.Reply.Buf, key...), found+1
				}
			}
		}
		c.Reply.PageAt(mark, uint64(next), found)
		return nil
	})
}

// firstStop returns the first slot that some page has not finished, the cursor that goes on
// from there, and the page that has begun that slot, if any has.
func firstStop(routes *admission.Routes, pages []*engine.Step) (end slots.Slot, next members.ShardsCursor, partial *engine.Step) {
	end = slots.Count
	for _, page := range pages {
		_, parts := page.Reply.Members()
		stop := uint64(parts.Next().Int())
		slot := members.ShardsCursor(stop).Slot()
		switch owner, _ := routes.OwnerOf(slot); {
		case stop == 0, slot >= end:
		case owner.ID == page.Shard:
			end, next, partial = slot, members.CursorFrom(masterOf(routes, slot), stop), page
		default: // It is importing the slot key by key, and a cursor has a place only in the owner's keys.
			end, next, partial = slot+1, members.CursorAt(slot+1), nil
		}
	}
	return end, next, partial
}

// masterOf returns the address of a slot's master.
func masterOf(routes *admission.Routes, slot slots.Slot) string {
	owner, found := routes.OwnerOf(slot)
	if i := slices.IndexFunc(routes.Shards, func(s admission.Shard) bool { return s.ID == owner.ID }); found && i >= 0 {
		return routes.Endpoints[i]
	}
	return ""
}
