package persistence

import (
	"fmt"
	"time"
)

// Info reports the fields of INFO persistence, in order.
func (e *Engine) Info(field func(name string, value any)) {
	s, file, changes := e.Settings.Current(), e.file.Status(), e.Changes()
	field("loading", e.Control.State().Loading)
	field("async_loading", false)
	if l := e.loading.Load(); l != nil {
		done, total := l.Done.Load(), l.Total.Load()
		field("loading_start_time", l.started.Unix())
		field("loading_total_bytes", total)
		field("loading_loaded_bytes", done)
		field("loading_loaded_perc", fmt.Sprintf("%.2f", 100*float64(done)/float64(max(total, 1))))
		field("loading_eta_seconds", int64(time.Since(l.started).Seconds()*float64(total-done)/float64(max(done, 1))))
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	var saved, toSave int64
	if e.saves.running() {
		saved, toSave = e.savedKeys.Load(), e.keysToSave.Load()
	}
	field("current_save_keys_processed", saved)
	field("current_save_keys_total", toSave)
	field("rdb_changes_since_last_save", changes-e.savedChanges)
	field("rdb_bgsave_in_progress", e.saves.running())
	field("rdb_last_save_time", e.savedAt.Unix())
	field("rdb_last_bgsave_status", status(e.saves.failures == 0))
	field("rdb_last_bgsave_time_sec", e.saves.lastSeconds())
	field("rdb_current_bgsave_time_sec", e.saves.currentSeconds())
	field("rdb_saves", e.saves.runs)
	field("rdb_last_load_keys_expired", e.lastLoad.expired)
	field("rdb_last_load_keys_loaded", e.lastLoad.keys)

	// Tools wait for these two to be 0 after they ask for a rewrite or turn the
	// file on, so one of them is 1 from that moment on.
	field("aof_enabled", s.AppendOnly)
	waiting := e.rewrite.scheduled || s.AppendOnly && !file.Appending && e.loaded
	inProgress := e.rewrite.running() || waiting && !e.discarded && e.rewrite.failures == 0
	field("aof_rewrite_in_progress", inProgress)
	field("aof_rewrite_scheduled", waiting && !inProgress)
	field("aof_last_rewrite_time_sec", e.rewrite.lastSeconds())
	field("aof_current_rewrite_time_sec", e.rewrite.currentSeconds())
	field("aof_last_bgrewrite_status", status(e.rewrite.failures == 0))
	field("aof_rewrites", e.rewrite.runs)
	field("aof_rewrites_consecutive_failures", e.rewrite.failures)
	field("aof_last_write_status", status(file.Err == nil))
	if s.AppendOnly {
		field("aof_current_size", file.Size)
		field("aof_base_size", file.BaseSize)
		field("aof_pending_rewrite", waiting && !inProgress)
		field("aof_buffer_length", file.Unwritten)
	}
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
