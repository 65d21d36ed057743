package topology

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"shoal/slots"
)

func TestASentinelNameKeepsOneShard(t *testing.T) {
	name, everything := NameSentinel{"mymaster"}, SlotSet{{First: 0, Last: slots.Count - 1}}
	top := apply(t, lone("a"), joinOf(lone("b")), Announce{"a", Profile{Level: 1}})
	if _, err := top.Apply(name); err == nil || !strings.Contains(err.Error(), "too old") {
		t.Fatalf("beside a node of the first level: %v", err)
	}
	top = apply(t, top, Announce{"b", Profile{Level: 1}})
	if _, err := top.Apply(AddSlots{"a", everything}, name); err == nil {
		t.Error("a cluster with slots took a name")
	}
	for _, bad := range []string{"", "two words", "line\r\n", "é", strings.Repeat("n", maxSentinelName+1)} {
		if _, err := top.Apply(NameSentinel{bad}); !errors.Is(err, errBadName) {
			t.Errorf("%q: %v", bad, err)
		}
	}
	top = apply(t, top, name)
	if _, err := top.Apply(AddSlots{"a", OneSlot(7)}); !errors.Is(err, errOneShard) {
		t.Errorf("a part of the slots: %v", err)
	}
	top = apply(t, top, AddSlots{"a", everything})
	for _, change := range []Change{DeleteSlots{OneSlot(7)}, AssignSlot{7, top.ShardOf("b").ID, top.ShardOf("a").Tenure()}} {
		if _, err := top.Apply(change); !errors.Is(err, errOneShard) {
			t.Errorf("%+v: %v", change, err)
		}
	}
	if top.SentinelShard() != top.ShardOf("a") {
		t.Error("clients are led to the wrong shard")
	}
}

func TestASentinelNameKeepsItsEncoding(t *testing.T) {
	const stored = `[{"kind":"nameSentinel","change":{"name":"mymaster"}},` +
		`{"kind":"announce","change":{"node":"a","profile":{"sentinelPort":26379,"dialect":1}}}]`
	var changes Changes
	if err := json.Unmarshal([]byte(stored), &changes); err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(apply(t, lone("a"), changes[1], changes[0]))
	if err != nil || !strings.Contains(string(text), `"sentinel":"mymaster"`) || !strings.Contains(string(text), `"sentinelPort":26379`) {
		t.Errorf("got %s, %v", text, err)
	}
}
