package shipping_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

// comeAndGo does to a running StatefulSet what docs/install.md describes, under a ledger in each shard.
func (r *running) comeAndGo(t *testing.T) {
	master, replica := r.shardOf(t, rig.Tags[0])
	// Its address stands for the Service's, which never changes.
	service, _ := r.shardOf(t, rig.Tags[2])
	var ledgers []*traffic.Ledger
	for _, tag := range rig.Tags {
		ledger, err := traffic.StartLedger([]string{r.pods[service].ip + ":6379"}, tag, proc.Patience)
		rig.Check(t, err)
		t.Cleanup(ledger.Stop)
		ledgers = append(ledgers, ledger)
	}
	served := func(when string) {
		t.Helper()
		for _, ledger := range ledgers {
			enough := ledger.Served() + 20
			proc.Eventually(t, "clients are served "+when, func() error {
				if ledger.Served() < enough {
					return errors.New("a ledger is stuck")
				}
				return nil
			})
		}
	}

	for _, i := range []int{replica, master} {
		rig.Check(t, r.pods[i].Terminate())
		r.start(t, i, r.pods[i].volume)
		r.awaitReady(t)
		served("in a rolling update, while DNS has the old addresses")
	}

	lost, _ := r.shardOf(t, rig.Tags[0])
	said := len(r.former.log(t))
	r.pods[lost].Kill()
	r.start(t, lost, t.TempDir())
	r.publishNames(t)
	r.awaitLog(t, said, "has left the cluster", "The cluster has 3 shards")
	r.awaitReady(t)
	served("after a master has lost its volume")

	for i := 6; i < 8; i++ {
		r.start(t, i, t.TempDir())
	}
	r.publishNames(t)
	r.setShards(t, 4)
	r.awaitReady(t)
	served("by four shards")

	r.setShards(t, 3)
	for _, p := range r.pods[6:] {
		if get("http://"+p.ip+r.ready) == nil {
			t.Fatalf("%s is still ready, so it is not among those that left", p.ip)
		}
		rig.Check(t, p.Terminate())
	}
	r.pods = r.pods[:6]
	r.awaitReady(t)
	served("by three shards again")
	for _, ledger := range ledgers {
		_, err := ledger.Audit(proc.Patience)
		rig.Check(t, err)
	}
}

// setShards edits the Deployment, which replaces its pod, and waits for the new shape.
func (r *running) setShards(t *testing.T, shards int) {
	t.Helper()
	rig.Check(t, r.former.Terminate())
	r.form.args[slices.Index(r.form.args, "--shards")+1] = strconv.Itoa(shards)
	r.startFormer(t)
	r.awaitLog(t, 0, fmt.Sprintf("The cluster has %d shards", shards))
}

// shardOf returns the numbers of the pods that have a key.
func (r *running) shardOf(t *testing.T, key string) (master, replica int) {
	t.Helper()
	proc.Eventually(t, "the key has a master and a replica", func() error {
		ranges, err := connect(t, r.pods[0].ip+":6379", password).ClusterSlots(t.Context()).Result() //nolint:staticcheck // most clients still route by it
		for _, span := range ranges {
			if slot := rig.Slot(key); span.Start <= slot && slot <= span.End && len(span.Nodes) == 2 {
				at := func(address string) int {
					return slices.IndexFunc(r.pods, func(p pod) bool { return strings.HasPrefix(address, p.ip+":") })
				}
				if master, replica = at(span.Nodes[0].Addr), at(span.Nodes[1].Addr); min(master, replica) >= 0 {
					return nil
				}
			}
		}
		return fmt.Errorf("clients are sent to %v: %w", ranges, err)
	})
	return master, replica
}
