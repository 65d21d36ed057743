package servercmd

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/base/version"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/certs"
)

// instance is one run of a server.
type instance struct {
	id      string
	started time.Time
}

// portSections returns the parts of INFO that a Sentinel port has too.
func (f Family) portSections(i instance, c *engine.Call) []engine.InfoSection {
	return []engine.InfoSection{
		{Name: "Server", Write: func(info *engine.Info) { writeServer(i, info, c) }},
		{Name: "Clients", Write: func(info *engine.Info) { f.writeClients(info, c) }},
		{Name: "Stats", Write: f.writeTraffic},
		{Name: "CPU", Write: writeCPU},
	}
}

// sections returns the parts of INFO that the family fills itself.
func (f Family) sections(i instance, c *engine.Call) []engine.InfoSection {
	return append(f.portSections(i, c), []engine.InfoSection{
		{Name: "Server", Write: f.writeSetup},
		{Name: "TLS", Write: f.writeTLS},
		{Name: "Clients", Write: f.writeWaiters},
		{Name: "Clients", Write: f.Recent.writePeaks},
		{Name: "Memory", Write: func(info *engine.Info) { f.writeMemory(info, c) }},
		{Name: "Stats", Write: f.writeStats},
		{Name: "Stats", Write: f.Recent.writeRates},
		{Name: "Modules", Write: func(*engine.Info) {}},
		{Name: "Cluster", Write: func(info *engine.Info) { info.Flag("cluster_enabled", c.Sharded()) }},
		{Name: "Keyspace", Write: func(info *engine.Info) {
			for _, db := range f.Keyspace.Databases() {
				if n := f.Keyspace.VisibleIn(db); n.Keys > 0 {
					info.Text("db"+db.String(), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d,subexpiry=%d,keys_with_volatile_items=%[4]d",
						n.Keys, n.Expiring, n.AverageTTL.Milliseconds(), n.Extended[value.Hash]))
				}
			}
		}},
	}...)
}

// commit is the one that the program was built from, or Redis's zeros for an unknown one.
var commit = sync.OnceValues(func() (hash string, modified bool) {
	hash = "00000000"
	if build, ok := debug.ReadBuildInfo(); ok {
		if i := slices.IndexFunc(build.Settings, func(s debug.BuildSetting) bool { return s.Key == "vcs.revision" }); i >= 0 {
			hash = fmt.Sprintf("%.8s", build.Settings[i].Value)
		}
		modified = slices.Contains(build.Settings, debug.BuildSetting{Key: "vcs.modified", Value: "true"})
	}
	return hash, modified
})

func writeServer(i instance, info *engine.Info, c *engine.Call) {
	mode, port, uptime := c.Mode(), cmp.Or(c.Settings.Port, c.Settings.TLSPort), time.Since(i.started)
	if mode == "sentinel" {
		port = c.Settings.SentinelPort
	}
	hash, modified := commit()
	info.Text("redis_version", version.Redis)
	info.Text("server_name", "shoal")
	info.Text("shoal_version", version.Shoal)
	info.Text("redis_git_sha1", hash)
	info.Flag("redis_git_dirty", modified)
	info.Text("redis_mode", mode)
	info.Text("server_mode", mode) // Valkey's name for it
	info.Text("os", runtime.GOOS+" "+runtime.GOARCH)
	info.Int("arch_bits", strconv.IntSize)
	info.Text("go_version", runtime.Version())
	info.Int("process_id", int64(os.Getpid()))
	info.Text("process_supervised", "no") // it signals to no supervisor
	info.Text("run_id", i.id)
	info.Int("tcp_port", int64(port))
	info.Int("server_time_usec", time.Now().UnixMicro())
	info.Int("uptime_in_seconds", int64(uptime/time.Second))
	info.Int("uptime_in_days", int64(uptime/(24*time.Hour)))
	info.Int("hz", int64(time.Second/pulse.Period))
	info.Text("availability_zone", c.Settings.AvailabilityZone)
}

func (f Family) writeSetup(info *engine.Info) {
	executable, _ := os.Executable() // left empty where the system cannot tell
	info.Text("executable", executable)
	info.Text("config_file", f.Settings.File())
	info.Text("multiplexing_api", f.Server.Poller())
	info.Flag("io_threads_active", f.Server.Loops() > 1)

	// Redis numbers the kinds of listener, whichever are in use.
	kinds := []string{"tcp", "unix", "tls"}
	binds, ports := map[string]string{}, map[string]string{}
	for _, endpoint := range f.Server.Endpoints() {
		address, encrypted := strings.CutPrefix(endpoint, "tls://")
		kind := "tcp"
		if encrypted {
			kind = "tls"
		}
		if host, port, err := net.SplitHostPort(address); err == nil && !strings.Contains(address, "/") {
			binds[kind], ports[kind] = binds[kind]+",bind="+host, ",port="+port
		} else {
			binds["unix"] += ",bind=" + address
		}
	}
	for n, kind := range kinds {
		if binds[kind] != "" {
			info.Text("listener"+strconv.Itoa(n), "name="+kind+binds[kind]+ports[kind])
		}
	}
}

func (f Family) writeTLS(info *engine.Info) {
	write := func(role string, c certs.Summary) {
		info.Text("tls_"+role+"_cert_serial", cmp.Or(c.Serial, "none"))
		info.Int("tls_"+role+"_cert_expires_in_seconds", int64(max(0, time.Until(c.Expires))/time.Second))
	}
	all := f.Certificates.Summaries()
	write("server", all.Server)
	write("client", all.Client)
	write("ca", all.Authority)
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
}

func (f Family) writeWaiters(info *engine.Info) {
	waiters := f.Waiters()
	info.Int("clients_in_timeout_table", waiters.Timed)
	info.Int("total_blocking_keys", waiters.Keys)
	info.Int("total_blocking_keys_on_nokey", waiters.KeysUntilDeleted)
	info.Int("open_leases", f.CacheLeases.Len())
}

func (f Family) writeTraffic(info *engine.Info) {
	stats, loops := f.Stats, &f.Activity.Loops
	info.Int("total_connections_received", stats.Accepted.Load())
	info.Int("total_commands_processed", stats.Commands.Load())
	info.Int("shoal_client_requests", f.Activity.Requests())
	info.Int("total_net_input_bytes", stats.BytesIn.Load())
	info.Int("total_net_output_bytes", stats.BytesOut.Load())
	info.Int("total_reads_processed", loops.Reads.Load())
	info.Int("total_writes_processed", loops.Writes.Load())
	info.Int("rejected_connections", stats.Rejected.Load())
	info.Int("total_error_replies", stats.Errors.Load())
	info.Int("evicted_clients", stats.EvictedClients.Load())
	info.Int("client_query_buffer_limit_disconnections", stats.InputCutoff.Load())
	info.Int("client_output_buffer_limit_disconnections", stats.OutputCutoff.Load())
	info.Int("eventloop_cycles", loops.Rounds.Load())
	info.Int("eventloop_duration_sum", time.Duration(loops.RoundTime.Load()).Microseconds())
}

func (f Family) writeStats(info *engine.Info) {
	stats := f.Stats
	info.Int("expired_keys", stats.Expired.Load())
	info.Int("expired_fields", stats.ExpiredFields.Load())
	info.Int("expired_subkeys", stats.ExpiredFields.Load()) // Redis's name for the same
	info.Int("evicted_keys", stats.Evicted.Load())
	info.Int("keyspace_hits", stats.Hits.Load())
	info.Int("keyspace_misses", stats.Misses.Load())
	current, total := f.Limit.Exceeded.Times()
	info.Int("total_eviction_exceeded_time", total.Milliseconds())
	info.Int("current_eviction_exceeded_time", current.Milliseconds())
	info.Int("eventloop_duration_cmd_sum", f.Activity.Time().Microseconds())
}

func writeCPU(info *engine.Info) {
	write := func(who int, suffix string) {
		var usage syscall.Rusage
		if syscall.Getrusage(who, &usage) == nil {
			info.Text("used_cpu_sys"+suffix, fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec))
			info.Text("used_cpu_user"+suffix, fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec))
		}
	}
	write(syscall.RUSAGE_SELF, "")
	write(syscall.RUSAGE_CHILDREN, "_children")
}
