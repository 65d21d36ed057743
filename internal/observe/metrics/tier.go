package metrics

import "shoal/storage"

func (s Scrape) tier(t storage.TierStatus) {
	s.Gauge("tier_state_info", "Whether more values can go to disk, as a label.", 1, Label{"state", string(t.State)})
	s.Gauge("tier_keys", "Keys whose values are on disk.", t.Keys)
	s.Gauge("tier_used_bytes", "What those values take there.", t.Stored)
	s.Gauge("tier_capacity_bytes", "What they may take: three quarters of tier-max-size.", t.Capacity)
	s.Gauge("tier_room_bytes", "How much more can go to disk now.", t.Room)
	s.Gauge("tier_segments_bytes", "The size of the segment files, with their dead space.", t.Size)
	s.Counter("tier_spilled_values_total", "Values that have gone to disk.", t.Spilled)
	s.Counter("tier_warmed_values_total", "Values that have come back into memory.", t.Warmed)
	s.Counter("tier_reads_total", "Reads of a value from disk.", t.Reads)
	s.Counter("tier_read_errors_total", "Those of them that failed.", t.ReadErrors)
	s.Counter("tier_written_bytes_total", "Bytes written to the segments, with those of compaction.", t.WrittenBytes)
}
