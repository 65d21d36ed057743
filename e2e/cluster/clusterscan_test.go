package cluster

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// follow sends a request to one node, and then to whichever that names.
func follow(t *testing.T, c *rig.Cluster, args ...string) (reply wire.Reply) {
	t.Helper()
	proc.Eventually(t, "a node answers", func() (err error) {
		if reply, err = c.Nodes[0].Call(args...); err != nil {
			if _, moved, found := strings.Cut(err.Error(), "MOVED "); found {
				reply, err = c.Nodes[slices.Index(c.Addrs(), strings.Fields(moved)[1])].Call(args...)
			}
		}
		return err
	})
	return reply
}

func TestClusterScanVisitsEveryShard(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 2, Replicas: 1})
	var all, tagged []string
	for i := range 60 {
		tagged = append(tagged, "{t}"+strconv.Itoa(i))
		all = append(all, tagged[i], "k"+strconv.Itoa(i))
	}
	for _, key := range all {
		follow(t, c, "SET", key, "1")
	}
	follow(t, c, "SADD", "set", "1")
	scan := func(between func(), options string) (keys []string) {
		for cursor := "0"; ; between() {
			page := follow(t, c, append([]string{"CLUSTERSCAN", cursor}, strings.Fields(options)...)...)
			if cursor, keys = page.Elems[0].Text, append(keys, page.Elems[1].Strings()...); cursor == "0" {
				return slices.Sorted(slices.Values(keys))
			}
		}
	}
	slot := strconv.Itoa(rig.Slot("t"))
	for options, want := range map[string][]string{
		"COUNT 7": append(slices.Clone(all), "set"), "TYPE string COUNT 1000": all, "MATCH {t}*": tagged, "MATCH *t}*": tagged,
		"SLOT " + slot: tagged, "MATCH set": {"set"}, "MATCH {u}* SLOT " + slot: nil,
	} {
		if got := scan(func() {}, options); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s found %d keys, want %d: %v", options, len(got), len(want), got)
		}
	}

	// The heir orders a slot's keys in another way, so it must begin the slot again.
	_, heir := c.MustShard(t, "t")
	pages, found := 0, map[string]bool{}
	for _, key := range scan(func() {
		if pages++; pages == 4 {
			rig.Check(t, c.Promote(heir))
		}
	}, "MATCH {t}*") {
		found[key] = true
	}
	if pages < 4 || !slices.Equal(slices.Sorted(maps.Keys(found)), slices.Sorted(slices.Values(tagged))) {
		t.Errorf("through a failover, %d pages had %d of %d keys", pages, len(found), len(tagged))
	}

	for line, want := range map[string]string{
		"x": "Invalid cursor", "0 SLOT 16384": "out of range slot", "0 SLOT 1 SLOT 1": "only be specified once", "0-{t}-0 SLOT 1": "slot mismatch", "0 COUNT 0": "syntax error",
	} {
		if _, err := heir.Call(append([]string{"CLUSTERSCAN"}, strings.Fields(line)...)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("CLUSTERSCAN %s: got %v, want %s", line, err, want)
		}
	}
	info := heir.Must(t, "CLUSTER", "INFO").Info()
	if info["cluster_stats_messages_sent"] == "0" || info["cluster_stats_bytes_received"] == "0" || heir.Must(t, "INFO").Info()["cluster_connections"] == "0" {
		t.Errorf("the bus is not counted: %v", info)
	}
}
