// Package voters puts real nodes through what can happen to a cluster-config-file
// and to the voters: old copies, a lost file, a bad disk and a lost majority.
package voters

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/topology"
)

func start(t *testing.T, masters, replicas int) *rig.Cluster {
	t.Helper()
	t.Parallel()
	return rig.Run(t, rig.Options{Masters: masters, Replicas: replicas, Brisk: true})
}

func configFile(n *rig.Node) string { return filepath.Join(n.Dir, "nodes.conf") }

// copyOf returns a copy of a running node's directory, as a snapshot of its disk would have it.
func copyOf(t *testing.T, n *rig.Node) string {
	t.Helper()
	dir := t.TempDir()
	rig.Check(t, n.Freeze())
	rig.Check(t, os.CopyFS(dir, os.DirFS(n.Dir)))
	rig.Check(t, n.Thaw())
	return dir
}

func putBack(t *testing.T, n *rig.Node, dir string) {
	t.Helper()
	n.Kill()
	rig.Check(t, os.RemoveAll(n.Dir))
	rig.Check(t, os.CopyFS(n.Dir, os.DirFS(dir)))
}

func topologyOf(t *testing.T, n *rig.Node) *topology.Topology {
	t.Helper()
	var report topology.Report
	rig.Check(t, json.Unmarshal([]byte(n.Must(t, "CLUSTER", "TOPOLOGY").Text), &report))
	return report.Topology
}

const keyCount = 50

func key(tag string, i int) string { return "{" + tag + "}" + strconv.Itoa(i) }

func write(t *testing.T, n *rig.Node, tag string) {
	t.Helper()
	for i := range keyCount {
		await(t, n, "OK", "SET", key(tag, i), strconv.Itoa(i))
	}
}

func wantKeys(t *testing.T, n *rig.Node, tag string) {
	t.Helper()
	for i := range keyCount {
		await(t, n, strconv.Itoa(i), "GET", key(tag, i))
	}
}

func await(t *testing.T, n *rig.Node, want string, command ...string) {
	t.Helper()
	proc.Eventually(t, fmt.Sprintf("%s answers %v", n, command), func() error {
		reply, err := n.Call(command...)
		if err == nil && reply.Text != want {
			err = fmt.Errorf("got %v, want %q", reply, want)
		}
		return err
	})
}

// awaitStatus waits until what shoal cluster status prints has a text, whatever its line breaks.
func awaitStatus(t *testing.T, n *rig.Node, want string) {
	t.Helper()
	proc.Eventually(t, "the status says "+want, func() error {
		out, err := proc.Operator(t, "status", n.Addr()).CombinedOutput()
		if !strings.Contains(strings.Join(strings.Fields(string(out)), " "), want) {
			return fmt.Errorf("it ends with %q after\n%s", fmt.Sprint(err), out)
		}
		return nil
	})
}
