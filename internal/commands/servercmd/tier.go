package servercmd

import (
	"shoal/internal/engine"
)

// writeTier ends INFO memory.
func (f Family) writeTier(info *engine.Info, c *engine.Call) {
	s := f.Keyspace.Tier()
	info.Text("tier_state", string(s.State))
	if s.Cause != nil {
		info.Text("tier_cause", s.Cause.Error())
	}
	info.Bytes("tier_max_size", c.Settings.TierMaxSize)
	info.Int("tier_keys", s.Keys)
	info.Bytes("tier_used", s.Stored)
	info.Int("tier_capacity", s.Capacity)
	info.Int("tier_room", s.Room)
	info.Int("tier_memory_saved", s.InMemory)
	info.Int("tier_segments", s.Segments)
	info.Bytes("tier_segments_size", s.Size)
	info.Int("tier_spilled_values", s.Spilled)
	info.Int("tier_warmed_values", s.Warmed)
	info.Int("tier_reads", s.Reads)
	info.Int("tier_read_errors", s.ReadErrors)
	info.Int("tier_read_bytes", s.ReadBytes)
	info.Int("tier_written_bytes", s.WrittenBytes)
	info.Int("tier_compacted_bytes", s.Repacked)
}
