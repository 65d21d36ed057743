package routes

import (
	"strings"
	"testing"

	"shoal/internal/wire/slotmap"
)

func TestReadsGoToTheNearestReplicasThatAreOnline(t *testing.T) {
	shard := slotmap.Shard{Master: slotmap.Node{Zone: "a", Online: true}, Replicas: []slotmap.Node{
		{Address: "loading", Zone: "a"}, {Address: "in-b", Zone: "b", Online: true}, {Address: "nowhere", Online: true},
	}}
	for zone, want := range map[string]string{"": "in-b nowhere", "a": "", "b": "in-b", "c": "in-b nowhere"} {
		if got := strings.Join(readers(shard, zone), " "); got != want {
			t.Errorf("from zone %q, reads go to %q, want %q", zone, got, want)
		}
	}
}
