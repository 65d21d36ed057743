package command

import "testing"

func TestGarbageIsCollectedOnceForEachLargeFall(t *testing.T) {
	var g garbage
	for i, step := range []struct {
		onHeapMB, limitMB int64
		due               bool
	}{
		{500, 800, false}, {401, 800, false}, {400, 800, true}, {400, 800, false},
		{10, 0, false}, {10, 16, true}, {3, 16, false}, {2, 16, true},
	} {
		if g.due(step.onHeapMB<<20, step.limitMB<<20) != step.due {
			t.Errorf("step %d: %+v", i, step)
		}
	}
}
