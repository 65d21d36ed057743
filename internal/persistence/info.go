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
func (e *Files) Info(info Fields) {
	s, file, changes := e.Settings.Current(), e.file.Status(), e.Changes()
	info.Flag("loading", e.Control.State().Loading)
	info.Flag("async_loading", false)
	if l := e.loading.Load(); l != nil {
		done, total := l.Done.Load(), l.Total.Load()
		info.Int("loading_start_time", l.started.Unix())
		info.Int("loading_total_bytes", total)
		info.Int("loading_loaded_bytes", done)
		info.Text("loading_loaded_perc", fmt.Sprintf("%.2f", 100*float64(done)/float64(max(total, 1))))
		info.Int("loading_eta_seconds", int64(time.Since(l.started).Seconds()*float64(total-done)/float64(max(done, 1))))
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	var saved, toSave int64
	if e.saves.running() {
		saved, toSave = e.savedKeys.Load(), e.keysToSave.Load()
	}
	info.Int("current_save_keys_processed", saved)
	info.Int("current_save_keys_total", toSave)
	info.Int("rdb_changes_since_last_save", changes-e.savedChanges)
	info.Flag("rdb_bgsave_in_progress", e.saves.running())
	info.Int("rdb_last_save_time", e.savedAt.Unix())
	info.Text("rdb_last_bgsave_status", status(e.saves.failures == 0))
	info.Int("rdb_last_bgsave_time_sec", e.saves.lastSeconds())
	info.Int("rdb_current_bgsave_time_sec", e.saves.currentSeconds())
	info.Int("rdb_saves", e.saves.runs)
	info.Int("rdb_last_load_keys_expired", e.lastLoad.expired)
	info.Int("rdb_last_load_keys_loaded", e.lastLoad.keys)

	// Tools wait for these two to be 0 after they ask for a rewrite or turn the
	// file on, so one of them is 1 from that moment on.
	info.Flag("aof_enabled", s.AppendOnly)
	waiting := e.rewrite.scheduled || s.AppendOnly && !file.Appending && e.loaded
	inProgress := e.rewrite.running() || waiting && !e.discarded && e.rewrite.failures == 0
	info.Flag("aof_rewrite_in_progress", inProgress)
	info.Flag("aof_rewrite_scheduled", waiting && !inProgress)
	info.Int("aof_last_rewrite_time_sec", e.rewrite.lastSeconds())
	info.Int("aof_current_rewrite_time_sec", e.rewrite.currentSeconds())
	info.Text("aof_last_bgrewrite_status", status(e.rewrite.failures == 0))
	info.Int("aof_rewrites", e.rewrite.runs)
	info.Int("aof_rewrites_consecutive_failures", int64(e.rewrite.failures))
	info.Text("aof_last_write_status", status(file.Err == nil))
	if s.AppendOnly {
		info.Int("aof_current_size", file.Size)
		info.Int("aof_base_size", file.BaseSize)
		info.Flag("aof_pending_rewrite", waiting && !inProgress)
		info.Int("aof_buffer_length", file.Unwritten)
		info.Int("aof_delayed_fsync", e.file.DelayedSyncs())
	}

	condition, badFor := e.monitor.Condition(), time.Duration(0)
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
