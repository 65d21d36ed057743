package persistence

import (
	"fmt"
	"strings"
	"time"
)

// Fields takes the lines of INFO.
type Fields interface {
	Text(name, text string)
	Int(name string, n int64)
	Flag(name string, yes bool)
}

// Info reports the fields of INFO persistence.
func (f *Files) Info(info Fields) {
	s, file, changes := f.Settings.Current(), f.file.Status(), f.Changes()
	info.Flag("loading", f.Control.State().Loading)
	info.Flag("async_loading", false)
	if l := f.loading.Load(); l != nil {
		done, total := l.Done.Load(), l.Total.Load()
		info.Int("loading_start_time", l.started.Unix())
		info.Int("loading_total_bytes", total)
		info.Int("loading_loaded_bytes", done)
		info.Text("loading_loaded_perc", fmt.Sprintf("%.2f", 100*float64(done)/float64(max(total, 1))))
		info.Int("loading_eta_seconds", int64(time.Since(l.started).Seconds()*float64(total-done)/float64(max(done, 1))))
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	var saved, toSave int64
	if f.saves.running() {
		saved, toSave = f.savedKeys.Load(), f.keysToSave.Load()
	}
	info.Int("current_save_keys_processed", saved)
	info.Int("current_save_keys_total", toSave)
	info.Int("rdb_changes_since_last_save", changes-f.savedChanges)
	info.Flag("rdb_bgsave_in_progress", f.saves.running())
	info.Int("rdb_last_save_time", f.savedAt.Unix())
	info.Text("rdb_last_bgsave_status", status(f.saves.failures == 0))
	info.Int("rdb_last_bgsave_time_sec", f.saves.lastSeconds())
	info.Int("rdb_current_bgsave_time_sec", f.saves.currentSeconds())
	info.Int("rdb_saves", f.saves.runs)
	info.Int("rdb_last_load_keys_expired", f.lastLoad.expired)
	info.Int("rdb_last_load_keys_loaded", f.lastLoad.keys)

	// Tools wait for these two to be 0 after they ask for a rewrite or turn the
	// file on, so one of them is 1 from that moment on.
	info.Flag("aof_enabled", s.AppendOnly)
	waiting := f.rewrite.scheduled || s.AppendOnly && !file.Appending && f.loaded
	inProgress := f.rewrite.running() || waiting && !f.discarded && f.rewrite.failures == 0
	info.Flag("aof_rewrite_in_progress", inProgress)
	info.Flag("aof_rewrite_scheduled", waiting && !inProgress)
	info.Int("aof_last_rewrite_time_sec", f.rewrite.lastSeconds())
	info.Int("aof_current_rewrite_time_sec", f.rewrite.currentSeconds())
	info.Text("aof_last_bgrewrite_status", status(f.rewrite.failures == 0))
	info.Int("aof_rewrites", f.rewrite.runs)
	info.Int("aof_rewrites_consecutive_failures", int64(f.rewrite.failures))
	info.Text("aof_last_write_status", status(file.Err == nil))
	if s.AppendOnly {
		info.Int("aof_current_size", file.Size)
		info.Int("aof_base_size", file.BaseSize)
		info.Flag("aof_pending_rewrite", waiting && !inProgress)
		info.Int("aof_buffer_length", file.Unwritten)
		info.Int("aof_delayed_fsync", f.file.DelayedSyncs())
	}

	condition, badFor := f.monitor.Condition(), time.Duration(0)
	if condition.Bad() {
		badFor = time.Since(condition.Since)
	}
	info.Text("disk_state", condition.State.String())
	info.Int("disk_bad_seconds", int64(badFor.Seconds()))
	info.Text("disk_cause", strings.Join(strings.Fields(condition.Cause), " "))
}

func status(ok bool) string {
	if ok {
		return "ok"
	}
	return "err"
}

func (j *job) lastSeconds() int64 {
	if j.ended.IsZero() {
		return -1
	}
	return int64(j.took.Seconds())
}

func (j *job) currentSeconds() int64 {
	if !j.running() {
		return -1
	}
	return int64(time.Since(j.started).Seconds())
}
