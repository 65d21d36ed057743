package catalog

import (
	"fmt"
	"testing"
)

func numbered(n int, kind Kind) *Script { return NewScript(fmt.Append(nil, "return ", n), kind) }

func TestOnlyTheOldestOfAKindAreEvicted(t *testing.T) {
	var c Catalog
	c.Add(numbered(-1, Loaded), 0)
	c.Add(numbered(-2, Evictable), 0)
	c.Add(numbered(-2, Loaded), 0)
	c.Add(numbered(-1, Evictable), 0)
	for n := range MaxEvictable + 1 {
		c.Add(numbered(n, Evictable), 0)
		c.Add(numbered(-3-n, Local), 0)
	}
	for n, want := range map[int]bool{-1: true, -2: true, -3: false, 0: false, 1: true, MaxEvictable: true} {
		if got := c.Script(numbered(n, Local).ID) != nil; got != want {
			t.Errorf("script %d is held: %v", n, got)
		}
	}
	c.Add(NewScript(make([]byte, maxEvictableBytes+1), Evictable), 0)
	if got := len(c.Shared().Scripts); got != 3 {
		t.Errorf("%d scripts are left beside a huge one", got-1)
	}
}

func TestSinceGivesEachAdditionOnce(t *testing.T) {
	var c Catalog
	c.Load(Contents{Scripts: []*Script{numbered(1, Loaded)}, Libraries: []*Library{{Name: "a"}, {Name: "b"}}})
	_, cursor := c.Since(0)
	c.Load(Contents{Scripts: []*Script{numbered(1, Loaded), numbered(2, Evictable)}, Libraries: []*Library{{Name: "a", Code: "new"}}})
	added, cursor := c.Since(cursor)
	if len(added.Scripts) != 1 || added.Scripts[0].Source != "return 2" || len(added.Libraries) != 1 || added.Libraries[0].Code != "new" {
		t.Errorf("got %+v", added)
	}
	if added, _ = c.Since(cursor); len(added.Scripts)+len(added.Libraries) > 0 || len(c.Libraries().All) != 2 {
		t.Errorf("got %+v again", added)
	}
}
