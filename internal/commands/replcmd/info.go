package replcmd

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/replication"
)

// Info returns what replication adds to INFO.
func Info(replicator *replication.Replicator) []engine.InfoSection {
	return []engine.InfoSection{
		{Name: "Stats", Write: func(info *engine.Info) {
			status := replicator.Status()
			info.Int("total_net_repl_input_bytes", status.Received)
			info.Int("total_net_repl_output_bytes", status.Sent)
			info.Int("sync_full", status.FullSyncs)
			info.Int("sync_partial_ok", status.Resumed)
			info.Int("sync_partial_err", status.NotResumed)
		}},
		{Name: "Memory", Write: func(info *engine.Info) {
			info.Int("mem_total_replication_buffers", replicator.Log.Memory())
		}},
		{Name: "Replication", Write: func(info *engine.Info) {
			status, settings := replicator.Status(), replicator.Settings.Current()
			if status.Master == nil {
				info.Text("role", "master")
			} else {
				info.Text("role", "slave")
				writeMasterLink(info, status, settings)
			}
			writeReplicas(info, status, settings)
			info.Text("master_failover_state", status.Failover)
			writeHistory(info, status, settings)
			for i, r := range status.Readers {
				info.Text("shoal_feed_reader"+strconv.Itoa(i), fmt.Sprintf("name=%s,ip=%s,behind_bytes=%d", r.Name, r.IP, r.Behind))
			}
		}},
	}
}

func seconds(d time.Duration) int64 { return int64(d / time.Second) }

func writeMasterLink(info *engine.Info, status replication.Status, settings *config.Settings) {
	master := status.Master
	info.Text("master_host", master.Host)
	info.Int("master_port", int64(master.Port))
	link, silent := "down", int64(-1)
	if master.Up {
		link = "up"
	}
	if master.State == replication.Connected {
		silent = seconds(master.Silent)
	}
	info.Text("master_link_status", link)
	info.Int("master_last_io_seconds_ago", silent)
	info.Flag("master_sync_in_progress", master.State == replication.Syncing)
	info.Int("slave_read_repl_offset", status.History.Current.Offset)
	info.Int("slave_repl_offset", status.Applied)
	if master.State == replication.Syncing {
		info.Int("master_sync_total_bytes", master.SyncSize)
		info.Int("master_sync_read_bytes", master.SyncRead)
		info.Int("master_sync_left_bytes", master.SyncSize-master.SyncRead)
		info.Int("master_sync_last_io_seconds_ago", seconds(master.Silent))
	}
	if master.State != replication.Connected {
		info.Int("master_link_down_since_seconds", seconds(master.DownFor))
	}
	info.Int("slave_priority", int64(settings.ReplicaPriority))
	info.Flag("slave_read_only", settings.ReplicaReadOnly)
	info.Flag("replica_announced", true)
}

func writeReplicas(info *engine.Info, status replication.Status, settings *config.Settings) {
	info.Int("connected_slaves", int64(len(status.Replicas)))
	if settings.MinReplicasToWrite > 0 && settings.MinReplicasMaxLag > 0 {
		info.Int("min_slaves_good_slaves", int64(status.GoodReplicas))
	}
	for i, r := range status.Replicas {
		info.Text("slave"+strconv.Itoa(i),
			fmt.Sprintf("ip=%s,port=%d,state=%s,offset=%d,lag=%d", r.IP, r.Port, r.State, r.Offset, seconds(r.Silent)))
	}
}

func writeHistory(info *engine.Info, status replication.Status, settings *config.Settings) {
	history := status.History
	// Redis gives these two as the offset of a next byte.
	second, first := int64(-1), int64(0)
	if history.Previous.ID != "" {
		second = history.Previous.Offset + 1
	}
	if history.HasBacklog {
		first = history.Current.Offset - history.Backlog + 1
	}
	info.Text("master_replid", history.Current.ID)
	info.Text("master_replid2", cmp.Or(history.Previous.ID, strings.Repeat("0", len(history.Current.ID))))
	info.Int("master_repl_offset", status.Applied)
	info.Int("second_repl_offset", second)
	info.Flag("repl_backlog_active", history.HasBacklog)
	info.Int("repl_backlog_size", settings.ReplBacklogSize)
	info.Int("repl_backlog_first_byte_offset", first)
	info.Int("repl_backlog_histlen", history.Backlog)
}
