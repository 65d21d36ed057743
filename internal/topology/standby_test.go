package topology

import (
	"errors"
	"testing"
)

func TestOnlyOneToolGetsATermOfAStandby(t *testing.T) {
	lone := Lone("c", Node{ID: "a", Shard: "s", Profile: Profile{Level: Spoken}}, 0)
	first := SetStandby{Standby{Term: 1, Holder: "first", State: Following}}
	after, err := lone.Apply(first)
	if err != nil || !after.Standby.Active() || after.Level != LevelFeed {
		t.Fatalf("the first term gave %+v and %v", after, err)
	}
	if again, err := after.Apply(first); err != nil || again != after {
		t.Errorf("the same change again gave %v", err)
	}
	for _, term := range []uint64{0, 1, 3} {
		if _, err := after.Apply(SetStandby{Standby{Term: term, Holder: "second", State: Following}}); !errors.Is(err, ErrStale) {
			t.Errorf("term %d after term 1 gave %v", term, err)
		}
	}
	if _, err := after.Apply(SetStandby{Standby{Term: 2, State: "other"}}); err == nil {
		t.Error("an unknown state was taken")
	}
	if promoted, err := after.Apply(SetStandby{Standby{Term: 2, State: Promoted}}); err != nil || promoted.Standby.Active() {
		t.Errorf("the promotion gave %v", err)
	}
}
