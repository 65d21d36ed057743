package operator_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// advice returns the arguments of the command that status advises.
func advice(t *testing.T, address, command string) []string {
	t.Helper()
	out, err := proc.Operator(t, "status", address).CombinedOutput()
	found := regexp.MustCompile("`shoal cluster (" + command + " [^`]+)`").FindSubmatch(out)
	if err == nil || found == nil {
		t.Fatalf("status advises no %s (%v):\n%s", command, err, out)
	}
	return strings.Fields(string(found[1]))
}

func wantMetric(t *testing.T, node *rig.Node, line string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+node.HTTPAddr()+"/metrics", nil)
	rig.Check(t, err)
	response, err := http.DefaultClient.Do(request)
	rig.Check(t, err)
	page, err := io.ReadAll(response.Body)
	if rig.Check(t, errors.Join(err, response.Body.Close())); !strings.Contains(string(page), "\n"+line+"\n") {
		t.Errorf("the metrics lack %q", line)
	}
}

func TestSetAsideKeysAreReportedAndComeBackBesideNewerOnes(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1, Brisk: true, HTTP: true, Args: []string{"--cluster-replica-no-failover", "yes"}})
	master, replica := c.MustShard(t, "b")
	live, _ := c.MustShard(t, "a")
	library := func(result string) string {
		return "#!lua name=lib\nredis.register_function('f', function() return '" + result + "' end)"
	}
	members := strings.Fields(strings.Repeat("x", 70) + " p q r s t u v w")
	master.Must(t, "FUNCTION", "LOAD", library("old"))
	master.Must(t, "MSET", "{b}lost", "old", "{b}newer", "old", "{b}asked", "old")
	master.Must(t, "PEXPIREAT", "{b}lost", "32503680000000")
	master.Must(t, append([]string{"SADD", "{b}same"}, members...)...)
	master.Kill()
	awaitFailed(t, replica, master)
	replica.Must(t, "CLUSTER", "RESET")
	awaitFailed(t, live, replica)
	for _, gone := range []*rig.Node{master, replica} {
		proc.Operate(t, true, "has left", "remove-node", gone.ID, "--via", live.Addr(), "--force")
	}
	proc.Operate(t, true, "in-sync replica", "add-node", replica.Addr(), live.Addr(), "--replica")
	rig.Check(t, replica.Restart())
	c.Remove(master)
	c.MustSettle(t)

	rig.Check(t, replica.Expect("shoal_set_aside_files", "1", "INFO", "cluster"))
	wantMetric(t, replica, "shoal_set_aside_files 1")
	proc.Operate(t, false, "set aside 4 keys", "status", live.Addr())
	proc.Operate(t, false, "has set aside", "remove-node", replica.Addr())

	heir, _ := c.MustShard(t, "b")
	heir.Must(t, "FUNCTION", "LOAD", library("new"))
	heir.Must(t, "MSET", "{b}newer", "new", "{b}asked", "new")
	for _, member := range slices.Backward(members) {
		heir.Must(t, "SADD", "{b}same", member)
	}
	merge := advice(t, live.Addr(), "restore")
	file := merge[2]
	proc.Operate(t, false, "--merge", "restore", file, live.Addr())
	proc.Operate(t, true, "Would add 1 key. The cluster already has 1 with the same value, and 2 with another", append(merge, "--dry-run")...)
	holds(t, heir, "{b}lost", "")
	proc.Operate(t, true, "Added 1 key.", merge...)
	proc.Operate(t, true, `Differs: "{b}newer"`, merge...)
	proc.Operate(t, true, "Restored 1 key", "restore", file, live.Addr(), "--replace", "--match", "*asked")
	for key, want := range map[string]string{"{b}lost": "old", "{b}newer": "new", "{b}asked": "old"} {
		holds(t, heir, key, want)
	}
	if expiry, f := heir.Must(t, "PEXPIRETIME", "{b}lost").Text, heir.Must(t, "FCALL", "f", "0").Text; expiry != "32503680000000" || f != "new" {
		t.Errorf("the key expires at %s, and the function is the %s one", expiry, f)
	}

	clearing := advice(t, live.Addr(), "clear-losses")
	proc.Operate(t, false, "nothing was cleared", "clear-losses", live.Addr())
	proc.Operate(t, false, "no node that answers", "clear-losses", live.Addr(), "../nodes")
	proc.Operate(t, true, "Cleared", clearing...)
	rig.Check(t, replica.Restart())
	wantMetric(t, replica, "shoal_set_aside_files 0")
	proc.Operate(t, true, "cleared and kept", "clear-losses", live.Addr())
	if _, err := os.Stat(file); err != nil {
		t.Errorf("clearing took the file: %v", err)
	}
	proc.Operate(t, true, "Will delete", append(clearing, "--delete")...)
	if left, _ := os.ReadDir(filepath.Dir(file)); len(left) > 0 {
		t.Errorf("--delete left %v", left)
	}
}

func TestAForcedPromotionIsReportedAndItsLostWritesComeBack(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1, HTTP: true})
	master, replica := c.MustShard(t, "b")
	live, _ := c.MustShard(t, "a")
	replica.Kill()
	proc.Eventually(t, "the master goes on alone", func() error {
		_, err := master.Call("MSET", "{b}lost", "old", "{b}newer", "old")
		return err
	})
	master.Kill()
	rig.Check(t, replica.Restart())
	proc.Eventually(t, "the replica is promoted and serves", func() error {
		_, refusal := replica.Call("CLUSTER", "FAILOVER", "FORCE")
		if _, err := replica.Call("SET", "{b}newer", "new"); err != nil {
			return errors.Join(refusal, err)
		}
		return nil
	})
	rig.Check(t, master.Restart())
	c.MustSettle(t)
	rig.Check(t, live.Restart())
	c.MustSettle(t)
	rig.Check(t, live.Expect("shoal_unreviewed_losses", "1", "INFO", "cluster"))
	wantMetric(t, live, "shoal_cluster_unreviewed_losses 1")
	proc.Operate(t, false, "may have been lost by the promotion of "+replica.Addr(), "status", live.Addr())

	proc.Operate(t, true, "Added 1 key.", advice(t, live.Addr(), "restore")...)
	holds(t, replica, "{b}lost", "old")
	holds(t, replica, "{b}newer", "new")
	for range 2 { // the promotion, then the file
		proc.Operate(t, true, "Cleared", advice(t, live.Addr(), "clear-losses")...)
	}
	wantMetric(t, live, "shoal_cluster_unreviewed_losses 0")
	proc.AwaitHealthy(t, live.Addr(), "")
}
