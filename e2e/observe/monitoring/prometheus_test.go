package monitoring_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func inCheckout(t *testing.T, path string) string {
	t.Helper()
	root, err := proc.Root()
	rig.Check(t, err)
	return filepath.Join(root, path)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(proc.Tool(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

func TestTheAlertRulesPassTheirTests(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "config", inCheckout(t, "deploy/prometheus/prometheus.yml"))
	promtool(t, "", "test", "rules", inCheckout(t, "deploy/prometheus/alerts_test.yml"))
}

// prometheus is the address of a real one.
type prometheus string

func runPrometheus(t *testing.T, config string) prometheus {
	t.Helper()
	dir := t.TempDir()
	ports, err := proc.ReservePorts(1)
	rig.Check(t, err)
	t.Cleanup(ports.Release)
	address, file := "127.0.0.1:"+strconv.Itoa(ports.First), filepath.Join(dir, "prometheus.yml")
	rig.Check(t, os.WriteFile(file, []byte(config), 0o600))
	cmd := exec.Command(proc.Tool(t, "prometheus"), "--config.file", file, "--web.listen-address", address, "--storage.tsdb.path", dir)
	var log strings.Builder
	cmd.Stderr = &log
	child, err := proc.Spawn(cmd)
	rig.Check(t, err)
	t.Cleanup(func() {
		if child.Kill(); t.Failed() {
			t.Log(log.String())
		}
	})
	return prometheus(address)
}

// await waits until a query has a result.
func (p prometheus) await(t *testing.T, query string) {
	t.Helper()
	proc.Eventually(t, query, func() error {
		_, body, err := fetch(plain, "http://"+string(p)+"/api/v1/query?query="+url.QueryEscape(query))
		if err != nil {
			return err
		}
		var answer struct {
			Data struct {
				Result []json.RawMessage `json:"result"`
			} `json:"data"`
		}
		if err := json.Unmarshal([]byte(body), &answer); err != nil || len(answer.Data.Result) == 0 {
			return fmt.Errorf("Prometheus answers %s", body)
		}
		return nil
	})
}

func TestPrometheusScrapesAClusterAndRaisesItsAlerts(t *testing.T) {
	t.Parallel()
	proc.Tool(t, "prometheus")
	c := rig.Run(t, rig.Options{Replicas: 1, HTTP: true, Brisk: true})
	guarded, id := secured(t)
	var targets []string
	for _, n := range c.Nodes {
		targets = append(targets, strconv.Quote(n.HTTPAddr()))
	}
	p := runPrometheus(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs:
  - job_name: shoal
    static_configs: [{targets: [%s]}]
  - job_name: shoal-secured
    scheme: https
    basic_auth: {username: prometheus, password: scrape-secret}
    tls_config: {ca_file: %q, cert_file: %q, key_file: %q}
    static_configs: [{targets: [%q]}]
`, inCheckout(t, "deploy/prometheus/alerts.yml"), strings.Join(targets, ", "), id.CAFile, id.CertFile, id.KeyFile, guarded.HTTPAddr()))

	for _, key := range rig.Tags {
		master, _ := c.MustShard(t, key)
		master.Must(t, "SET", key, "v")
	}
	p.await(t, `sum(up) == 7`)
	p.await(t, `sum(shoal_commands_total{command="set"} and on (instance) shoal_master == 1) == 3`)
	p.await(t, `histogram_quantile(0.99, shoal_command_duration_seconds_bucket{command="set"}) > 0`)
	p.await(t, `sum(shoal_keys and shoal_master == 1) == 3`)
	p.await(t, `sum(shoal_cluster_leader) == 1 and sum(shoal_cluster_voter) == max(shoal_cluster_voters)`)
	p.await(t, `ALERTS{alertname="ShoalCertificateExpiring", job="shoal-secured"} unless on () ALERTS{job="shoal"}`)

	master, heir := c.MustShard(t, "a")
	master.Kill()
	p.await(t, `sum(shoal_failovers_total{kind="failure"}) == 1`)
	p.await(t, `ALERTS{alertname="ShoalNodeFailed"}`)
	p.await(t, `ALERTS{alertname="ShoalUnreachable", instance="`+master.HTTPAddr()+`"}`)
	p.await(t, `ALERTS{alertname="ShoalNoInSyncReplica", instance="`+heir.HTTPAddr()+`"}`)
}
