package sharing_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestAClusterKeepsSettings(t *testing.T) {
	t.Parallel()
	const file = "timeout 100\nappendonly no\nsave \"\"\n"
	c := guarded(t, rig.Options{}, file)
	a, b, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	newcomer := c.MustAdd(t, 1)[0]
	c.Remove(newcomer)
	step := steps(t)

	step("status finds one node's value, and its advice mends that", func(t *testing.T) {
		expect(t, b.Server, "CONFIG SET maxmemory 100mb slowlog-log-slower-than -1 save '900 1'", "+OK")
		wantSetting(t, "maxmemory", "0", a, last)
		for _, risk := range awaitDrift(t, a, "warning setting-differs", "notice setting-differs", "notice setting-differs") {
			followAdvice(t, risk)
		}
		wantSetting(t, "maxmemory", "104857600", c.Nodes...)
		mustTool(t, "maxmemory 104857600\nsave \"900 1\"\nslowlog-log-slower-than -1\n", "config", "get", last.Addr())

		expect(t, b.Server, "CONFIG SET maxmemory 0", "+OK")
		mustTool(t, "maxmemory 104857600\n# "+b.Addr()+" has 0.", "config", "get", a.Addr(), "MaxMemory")
		followAdvice(t, awaitDrift(t, a, "warning setting-differs")[0])
		wantSetting(t, "maxmemory", "104857600", b)
		mustTool(t, "", "config", "unset", a.Addr(), "save")
		wantSetting(t, "save", "", c.Nodes...)
	})
	step("a value that any node refuses changes nothing", func(t *testing.T) {
		last.Wrapper = []string{proc.Tool(t, "prlimit"), "--nofile=900"}
		restart(t, c, last)
		for setting, cause := range map[string]string{
			"maxclients 700": last.Addr() + " refuses", "maxmemory lots": "memory value", "port 1": "immutable",
			"availability-zone a": "one node", "cluster-secret hunter2": "one node", "nothing 1": "Unknown option",
		} {
			_, err := tool(t, append([]string{"config", "set", a.Addr()}, strings.Fields(setting)...)...)
			if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, want %q", setting, err, cause)
			}
		}
		expect(t, a.Server, "CLUSTER SET-CONFIG timeout 5 requirepass x maxclients 700", "-ERR Nothing was changed")
		wantSetting(t, "timeout", "100", c.Nodes...)
	})
	step("a node that was away and cannot take a value takes the others", func(t *testing.T) {
		rig.Check(t, last.Terminate())
		mustTool(t, last.Addr()+" is out of reach", "config", "set", a.Addr(), "maxclients", "700")
		mustTool(t, "", "config", "set", a.Addr(), "timeout", "200")
		rig.Check(t, last.Restart())
		followAdvice(t, awaitDrift(t, a, "warning setting-refused")[0])
		wantSetting(t, "timeout", "200", c.Nodes...)
		awaitDrift(t, a)
		c.MustSettle(t)
	})
	step("the cluster's appendonly decides which files a start reads", func(t *testing.T) {
		mustTool(t, "", "config", "set", a.Addr(), "appendonly", "yes")
		master, _ := c.MustShard(t, "k")
		master.AwaitInfo(t, "aof_rewrites", "1")
		master.AwaitInfo(t, "aof_rewrite_in_progress", "0")
		master.Must(t, "SET", "k", "v")
		master.Must(t, "CONFIG", "REWRITE")
		if content, err := os.ReadFile(master.ConfigFile); err != nil || !strings.Contains(string(content), file) {
			t.Fatalf("got %s and %v", content, err)
		}
		rig.Check(t, master.Restart())
		c.MustSettle(t)
		expect(t, master.Server, "GET k", `"v"`)
	})
	step("an edited file holds on its node until the cluster's is set again", func(t *testing.T) {
		configure(t, b.Server, file+"timeout 300")
		for range 2 {
			restart(t, c, b)
			wantSetting(t, "timeout", "300", b)
		}
		followAdvice(t, awaitDrift(t, a, "notice setting-differs")[0])
		wantSetting(t, "timeout", "200", b)
		mustTool(t, "", "config", "unset", a.Addr(), "timeout")
		wantSetting(t, "timeout", "300", b)
		wantSetting(t, "timeout", "100", a, last)
	})
	step("a new node adopts them", func(t *testing.T) {
		mustTool(t, "", "add-node", newcomer.Addr(), a.Addr(), "--empty")
		proc.Eventually(t, "it has the limit", func() error { return hasSetting(newcomer, "maxmemory", "104857600") })
	})
}

func TestCheckFindsWhatAStartWouldAndTouchesNothing(t *testing.T) {
	t.Parallel()
	running := proc.Run(t, proc.Options{})
	for content, want := range map[string]string{
		"cluster-enabled yes\nsentinel-port 1\nuser a on -sentinel|failover": "The settings are valid",
		"hz 10":                            "no effect",
		"maxmemory lots":                   "line 1: maxmemory",
		"user a on +nope":                  "line 1: Error in applying operation '+nope'",
		"aclfile missing.acl":              "missing.acl",
		"rename-command nope x":            `no command "nope"`,
		"tls-port 1":                       "tls-cert-file",
		"proxy-port 1":                     "needs cluster-enabled",
		"bind *\ncluster-enabled yes":      "the cluster bus would be open",
		"logfile missing/log":              "logfile",
		"role-change-program /no/such/one": "role-change-program",
		"maxmemory-process 1mb":            "memory limit",
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "shoal.conf")
		rig.Check(t, os.WriteFile(path, []byte(content), 0o600))
		out, err := exec.Command(proc.ShoalPath(t), "server", path, "--check", "--dir", dir, "--port", strconv.Itoa(running.Port)).CombinedOutput()
		if valid := slices.Contains([]string{"The settings are valid", "no effect"}, want); valid != (err == nil) || !strings.Contains(string(out), want) {
			t.Errorf("%q: got %q and %v, want %q", content, out, err, want)
		}
		if files, err := os.ReadDir(dir); err != nil || len(files) != 1 {
			t.Errorf("%q: left %v, %v", content, files, err)
		}
	}
}
