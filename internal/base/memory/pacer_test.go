package memory

import (
	"testing"
	"time"
)

func TestGarbageGathersOnlyWhileItComesFast(t *testing.T) {
	var p pacer
	now, allocated := time.Now(), int64(0)
	for _, step := range []struct {
		name                        string
		after                       time.Duration
		garbageMB, liveMB, budgetMB int64
		percent                     int
	}{
		{"the start", 0, 9, 5, 1000, 100},
		{"an idle node's garbage", time.Minute, 9, 5, 1000, 100},
		{"a load", 100 * time.Millisecond, 9, 5, 1000, 400},
		{"a short lull", 500 * time.Millisecond, 0, 5, 1000, 400},
		{"a tiny heap", 100 * time.Millisecond, 50, 1, 1000, 600},
		{"a heap that has grown", time.Millisecond, 50, 40, 1000, 100},
		{"a tight limit", 100 * time.Millisecond, 50, 5, 200, 100},
		{"room again", 100 * time.Millisecond, 50, 5, 1000, 400},
		{"the end of the load", time.Second, 0, 5, 1000, 100},
	} {
		now, allocated = now.Add(step.after), allocated+step.garbageMB<<20
		if got := p.wanted(now, heap{live: step.liveMB << 20, allocated: allocated}, &Budgets{Heap: step.budgetMB << 20}); got != step.percent {
			t.Errorf("%s: GOGC is %d, not %d", step.name, got, step.percent)
		}
	}
}
