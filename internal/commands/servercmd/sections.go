package servercmd

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"shoal/internal/base/version"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

// instance is one run of a server.
type instance struct {
	id      string
	started time.Time
}

// sections returns the parts of INFO that the family fills itself.
func (f Family) sections(i instance, c *engine.Call) []engine.InfoSection {
	return []engine.InfoSection{
		{Name: "Server", Write: func(info *engine.Info) { f.writeServer(i, info, c) }},
		{Name: "Clients", Write: func(info *engine.Info) { f.writeClients(info, c) }},
		{Name: "Memory", Write: func(info *engine.Info) { f.writeMemory(info, c) }},
		{Name: "Stats", Write: func(info *engine.Info) { writeStats(info, f.Stats) }},
		{Name: "CPU", Write: writeCPU},
		{Name: "Cluster", Write: func(info *engine.Info) { info.Flag("cluster_enabled", c.Sharded()) }},
		{Name: "Keyspace", Write: func(info *engine.Info) {
			for _, db := range f.Keyspace.Databases() {
				if n := f.Keyspace.VisibleIn(db); n.Keys > 0 {
					info.Text("db"+db.String(), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d,subexpiry=%d,keys_with_volatile_items=%[4]d",
						n.Keys, n.Expiring, n.AverageTTL.Milliseconds(), n.Extended[value.Hash]))
				}
			}
		}},
	}
}

func (f Family) writeServer(i instance, info *engine.Info, c *engine.Call) {
	mode := c.Mode()
	executable, _ := os.Executable() // left empty where the system cannot tell
	uptime := time.Since(i.started)
	info.Text("redis_version", version.Redis)
	info.Text("server_name", "shoal")
	info.Text("shoal_version", version.Shoal)
	info.Text("redis_mode", mode)
	info.Text("server_mode", mode) // Valkey's name for it
	info.Text("os", runtime.GOOS+" "+runtime.GOARCH)
	info.Int("arch_bits", strconv.IntSize)
	info.Text("go_version", runtime.Version())
	info.Int("process_id", int64(os.Getpid()))
	info.Text("run_id", i.id)
	info.Int("tcp_port", int64(cmp.Or(c.Settings.Port, c.Settings.TLSPort)))
	info.Int("server_time_usec", time.Now().UnixMicro())
	info.Int("uptime_in_seconds", int64(uptime/time.Second))
	info.Int("uptime_in_days", int64(uptime/(24*time.Hour)))
	info.Text("executable", executable)
	info.Text("config_file", f.Settings.File())
}

func (f Family) writeClients(info *engine.Info, c *engine.Call) {
	var connected, blocked int64
	for _, client := range f.Clients.All() {
		status := client.Status()
		if !status.Replica {
			connected++
		}
		if status.Blocked {
			blocked++
		}
	}
	info.Int("connected_clients", connected)
	info.Int("maxclients", int64(c.Settings.MaxClients))
	info.Int("blocked_clients", blocked)
	info.Int("open_leases", f.CacheLeases.Len())
}

func writeStats(info *engine.Info, stats *engine.Stats) {
	info.Int("total_connections_received", stats.Accepted.Load())
	info.Int("total_commands_processed", stats.Commands.Load())
	info.Int("total_net_input_bytes", stats.BytesIn.Load())
	info.Int("total_net_output_bytes", stats.BytesOut.Load())
	info.Int("rejected_connections", stats.Rejected.Load())
	info.Int("expired_keys", stats.Expired.Load())
	info.Int("expired_fields", stats.ExpiredFields.Load())
	info.Int("expired_subkeys", stats.ExpiredFields.Load()) // Redis's name for the same
	info.Int("evicted_keys", stats.Evicted.Load())
	info.Int("keyspace_hits", stats.Hits.Load())
	info.Int("keyspace_misses", stats.Misses.Load())
	info.Int("total_error_replies", stats.Errors.Load())
	info.Int("evicted_clients", stats.EvictedClients.Load())
	info.Int("client_query_buffer_limit_disconnections", stats.InputCutoff.Load())
	info.Int("client_output_buffer_limit_disconnections", stats.OutputCutoff.Load())
}

func writeCPU(info *engine.Info) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		info.Text("used_cpu_sys", fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec))
		info.Text("used_cpu_user", fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec))
	}
}
