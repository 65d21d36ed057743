package status

import (
	"fmt"

	"shoal/internal/wire/remote"
)

// Tier describes a node's values on disk. It is zero for a release that has none.
type Tier struct {
	// State is INFO's tier_state, and Cause says why that is "failing" or "damaged".
	State string `json:"state"`
	Cause string `json:"cause,omitempty"`
	// Keys have a value on disk. Those take Used there, and would take MemorySaved in memory.
	Keys        int64 `json:"keys"`
	Used        int64 `json:"used_bytes"`
	MemorySaved int64 `json:"memory_saved_bytes"`
	// Capacity is the most that Used may be under MaxSize, and Room how much more can go to disk now.
	MaxSize  int64 `json:"max_size_bytes"`
	Capacity int64 `json:"capacity_bytes"`
	Room     int64 `json:"room_bytes"`
}

func parseTier(info remote.Info) Tier {
	return Tier{
		State: info.Field("tier_state"), Cause: info.Field("tier_cause"),
		Keys: info.Int("tier_keys"), Used: info.Int("tier_used"), MemorySaved: info.Int("tier_memory_saved"),
		MaxSize: info.Int("tier_max_size"), Capacity: info.Int("tier_capacity"), Room: info.Int("tier_room"),
	}
}

// Data is the memory that the keys would take with no value on disk.
func (f *Facts) Data() int64 { return f.Memory + f.Tier.MemorySaved }

// MaxData is the most that Data can be, in both tiers, or 0 without maxmemory.
func (f *Facts) MaxData() int64 {
	if f.MaxMemory == 0 {
		return 0
	}
	return f.MaxMemory + f.Tier.MemorySaved + f.Tier.Room
}

func (a *Assessment) checkTier() {
	for _, node := range a.Nodes() {
		f, nodes := node.Facts, []*Node{node}
		switch {
		case f == nil:
		case f.Tier.State == "damaged":
			a.add(Critical, "tier-damaged", nodes, fmt.Sprintf("%s cannot read some values from disk: %s.", node.Address, f.Tier.Cause),
				"A replica syncs again by itself, and so does a master that has handed over. Restart any other master, with "+
					send(node.Address, "SHUTDOWN NOSAVE")+": it loads the values from its files. Then check the disk.")
		case f.Tier.State == "keys-fill-memory":
			a.add(Warning, "keys-fill-memory", nodes,
				fmt.Sprintf("No more values go to disk on %s, since keys and values that cannot go there fill its memory.", node.Address),
				"If the host has the room, run "+setEach(nodes, "maxmemory", halfMore(max(f.Memory, f.MaxMemory)))+". Otherwise add a shard.")
		case f.Tier.Capacity > 0 && f.Tier.Used > f.Tier.Capacity/10*9 && !f.Evicts:
			a.add(Warning, "tier-full", nodes,
				fmt.Sprintf("Values take over 90%% of what tier-max-size allows on %s, and writes fail at the limit.", node.Address),
				"Delete keys or, if the disk has the room, run "+setEach(nodes, "tier-max-size", halfMore(max(f.Tier.MaxSize, f.Tier.Used/3*4)))+".")
		}
	}
}

// halfMore spells a setting that is half as large again as a size.
func halfMore(bytes int64) string { return fmt.Sprintf("%dmb", (bytes*3/2)>>20+1) }
