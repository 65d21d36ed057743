package metrics

import (
	"shoal/internal/persistence"
	"shoal/internal/persistence/disk"
)

// fields holds INFO's lines as numbers. A flag that is set, or "ok", is 1.
type fields map[string]int64

func (f fields) Int(name string, n int64) { f[name] = n }
func (f fields) Text(name, text string)   { f.Flag(name, text == "ok") }
func (f fields) Flag(name string, yes bool) {
	if yes {
		f[name] = 1
	}
}

func (s Scrape) persistence(engine *persistence.Files) {
	f := fields{}
	engine.Info(f)
	s.Gauge("loading", "Whether the node is loading its data.", f["loading"])
	s.Gauge("rdb_changes_since_save", "Changes since the last snapshot.", f["rdb_changes_since_last_save"])
	s.Gauge("rdb_last_save_timestamp_seconds", "When the last snapshot was saved, or the node started.", f["rdb_last_save_time"])
	s.Gauge("rdb_last_save_ok", "Whether the last snapshot succeeded.", f["rdb_last_bgsave_status"])
	s.Gauge("rdb_save_in_progress", "Whether a snapshot is being saved.", f["rdb_bgsave_in_progress"])
	s.Counter("rdb_saves_total", "Snapshots to the disk.", f["rdb_saves"])
	s.Gauge("aof_enabled", "Whether appendonly is on.", f["aof_enabled"])
	s.Gauge("aof_size_bytes", "The size of the append-only files.", f["aof_current_size"])
	s.Gauge("aof_last_write_ok", "Whether the append-only file can be written.", f["aof_last_write_status"])
	s.Gauge("aof_last_rewrite_ok", "Whether the last rewrite succeeded.", f["aof_last_bgrewrite_status"])
	s.Gauge("aof_rewrite_in_progress", "Whether a rewrite is under way.", f["aof_rewrite_in_progress"])
	s.Counter("aof_rewrites_total", "Rewrites of the append-only file.", f["aof_rewrites"])
	s.Counter("aof_delayed_fsyncs_total", "Times that an fsync has been under way for another two seconds.", f["aof_delayed_fsync"])
	present := engine.Disk().Condition().State
	for state := disk.Sound; state <= disk.Hung; state++ {
		s.Flag("disk_state", "Whether the disk is in this state.", state == present, Label{"state", state.String()})
	}
}
