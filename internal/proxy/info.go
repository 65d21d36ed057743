package proxy

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/internal/base/version"
	"shoal/internal/proxy/infosum"
)

// ownSections are the parts of INFO that no node is asked for.
var ownSections = []string{"server", "cluster", "proxy"}

// info adds up the masters' INFO, and puts in what is the proxy's own. It does without those that
// are down or refuse the user, so that a client's check for readiness passes.
func (c *client) info(call call) error {
	l, masters := c.loop, c.loop.masters
	if len(call.args) > 1 && !slices.ContainsFunc(call.args[1:], func(arg []byte) bool { return !slices.Contains(ownSections, strings.ToLower(string(arg))) }) {
		masters = nil
	}
	c.report(call, masters, func(all reports) {
		var texts []string
		for _, reply := range all.replies {
			texts = append(texts, textOf(reply))
		}
		var text string
		c.await(func() { text = l.proxy.describe(all.args[1:], texts, len(masters)-len(texts)) }, func() {
			w := c.compose()
			w.Text(text)
			c.emit(w.Buf)
		})
	})
	return nil
}

// describe takes the sections that were asked for, and what the masters said but for those that are missing.
func (p *Proxy) describe(asked, masters []string, missing int) string {
	report := infosum.Sum(masters)
	replicas, offset := report.Get("Replication", "connected_slaves"), report.Get("Replication", "master_repl_offset")
	for _, heading := range []string{"Server", "Replication", "Cluster"} {
		report.Clear(heading)
	}
	report.Remove("TLS", "Cluster Info")
	set := func(heading string, pairs ...string) {
		if len(asked) == 0 || slices.ContainsFunc(asked, func(name string) bool {
			return strings.EqualFold(name, heading) || slices.Contains([]string{"all", "default", "everything"}, strings.ToLower(name))
		}) {
			report.Set(heading, pairs...)
		}
	}
	text := func(n int64) string { return strconv.FormatInt(n, 10) }
	s, m, uptime := p.collect(), p.watcher.Map(), time.Since(p.started)
	set("Server", "redis_version", version.Redis, "server_name", "shoal", "shoal_version", version.Shoal, "redis_mode", "standalone", "server_mode", "standalone",
		"os", runtime.GOOS+" "+runtime.GOARCH, "arch_bits", text(strconv.IntSize), "process_id", strconv.Itoa(os.Getpid()), "run_id", p.runID,
		"tcp_port", strconv.Itoa(p.port()), "server_time_usec", text(time.Now().UnixMicro()),
		"uptime_in_seconds", text(int64(uptime/time.Second)), "uptime_in_days", text(int64(uptime/(24*time.Hour))))
	set("Clients", "connected_clients", text(p.open.Load()), "maxclients", strconv.Itoa(p.settings().MaxClients))
	set("Persistence", "loading", "0") // a request for a master that loads is held
	set("Stats", "total_connections_received", text(p.accepted.Load()), "rejected_connections", text(p.rejected.Load()))
	if len(masters) == 0 {
		replicas, offset = "0", "0"
		set("Stats", "total_commands_processed", text(s.requests()))
	}
	set("Replication", "role", "master", "connected_slaves", replicas, "master_repl_offset", offset)
	set("Cluster", "cluster_enabled", "0")
	set("Proxy", "proxy_topology_version", text(m.Version), "proxy_shards", strconv.Itoa(len(m.Samples())), "proxy_shards_missing", strconv.Itoa(missing),
		"proxy_nodes", strconv.Itoa(len(m.Nodes)), "proxy_commands_total", text(s.requests()))
	for _, f := range s.figures() {
		set("Proxy", "proxy_"+f.name, text(*f.value))
	}
	return report.String()
}

func (s *stats) requests() (total int64) {
	for _, n := range s.commands {
		total += n
	}
	return total
}
