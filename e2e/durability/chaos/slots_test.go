package chaos

import (
	"fmt"
	"strconv"
	"sync"

	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/slots"
)

// slotKeys holds a key of each slot. It is written once, with its name for a value.
var slotKeys = sync.OnceValue(func() (keys *[slots.Count]string) {
	keys = new([slots.Count]string)
	for n, missing := 0, slots.Count; missing > 0; n++ {
		if key := "slot:" + strconv.Itoa(n); keys[rig.Slot(key)] == "" {
			keys[rig.Slot(key)] = key
			missing--
		}
	}
	return keys
})

// onEverySlot sends each master a command for the key of each of its slots, and checks the replies.
func (c *cluster) onEverySlot(command func(key string) []string, want func(key string) string) error {
	t, covered := c.survey(), 0
	for _, master := range c.masters(t) {
		var commands [][]string
		for _, span := range t.Shard(master.entry(t).Shard).Slots {
			for slot := range span.All() {
				commands = append(commands, command(slotKeys()[slot]))
			}
		}
		conn, err := wire.DialWithin(master.Addr(), patience)
		if err != nil {
			return err
		}
		replies, err := conn.Pipeline(commands)
		if _ = conn.Close(); err != nil {
			return err
		}
		for i, reply := range replies {
			if key := commands[i][1]; reply.Nil {
				return fmt.Errorf("%w: %s lacks the key %s of its slot %d", errLost, master, key, rig.Slot(key))
			} else if reply.Text != want(key) {
				return fmt.Errorf("%s answers %v, in its slot %d, with %s", master, commands[i], rig.Slot(key), reply)
			}
		}
		// Keys that a move has left behind would show here.
		held, err := master.ask(patience, "KEYS", "slot:*")
		if err != nil {
			return err
		}
		if len(held.Elems) != len(commands) {
			return fmt.Errorf("%s has %d slots, and keys of %d", master, len(commands), len(held.Elems))
		}
		covered += len(commands)
	}
	if covered != slots.Count {
		return fmt.Errorf("the masters have %d slots", covered)
	}
	return nil
}

func (c *cluster) fillSlots() error {
	return c.await("every slot has a key", func() error {
		return c.onEverySlot(func(key string) []string { return []string{"SET", key, key} }, func(string) string { return "OK" })
	})
}

// auditSlots waits until each slot has one owner, which serves its key.
func (c *cluster) auditSlots() error {
	return c.await("every slot is served with its key", func() error {
		return c.onEverySlot(func(key string) []string { return []string{"GET", key} }, func(key string) string { return key })
	})
}
