package operator

import (
	"context"
	"strings"
	"testing"

	"shoal/internal/observe/status"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

func TestAPartialAnswerOfDNSReplacesNoMember(t *testing.T) {
	for name, c := range map[string]struct {
		addresses, members, found, skipped string
	}{
		"in shape":             {"pods:1", "p-8 p-9", "p-8 p-9 p-10", ""},
		"shrinking":            {"pods:1", "p-8 p-9 p-10", "p-8 p-9", ""},
		"back empty":           {"pods:1", "p-8 p-9", "p-8* p-9", ""},
		"restarting":           {"pods:1", "p-8 p-9", "p-8 p-10", "p-9"},
		"left out in a shrink": {"pods:1", "p-8 p-9 p-10", "p-9 p-10", "p-8"},
		"named one by one":     {"p-8:1 p-10:1", "p-8 p-9", "p-8 p-10", ""},
	} {
		goal, r := Goal{Shards: 2, Addresses: strings.Fields(c.addresses)}, roster{cluster: cluster{Report: &status.Report{}}}
		for id := range strings.FieldsSeq(c.members) {
			r.Shards = append(r.Shards, status.Shard{Master: status.Node{ID: id, Hostname: id}})
		}
		for i, id := range strings.Fields(c.found) {
			node := &status.Node{ID: id, Hostname: strings.TrimSuffix(id, "*")}
			r.listed = append(r.listed, listed{address: id, given: min(i, len(goal.Addresses)-1), id: id, node: node})
		}
		if err := r.skipsNobody(goal); (err != nil) != (c.skipped != "") || err != nil && !strings.Contains(err.Error(), "lead to "+c.skipped) {
			t.Errorf("%s: got %v, want %q skipped", name, err, c.skipped)
		}
	}
}

func TestANodeThatDoesNotAnswerIsNoMereCopy(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so that no question is sent
	o := &Operator{Dialer: new(remote.Dialer)}
	defer o.Dialer.Close()
	shard := status.Shard{Slots: topology.AllSlots(), Master: status.Node{Address: "127.0.0.1:1", Facts: &status.Facts{}}}
	if o.isMereCopy(ctx, cluster{Report: &status.Report{Shards: []status.Shard{shard}}}, "127.0.0.1:2") {
		t.Error("its keys would be deleted")
	}
}
