package scriptcmd

import (
	"testing"
	"time"
)

func TestLongRunsLeaveSomeOfTheCores(t *testing.T) {
	now, alone := time.Now(), newPace(1)
	for _, spent := range []time.Duration{time.Millisecond, time.Hour, maxCharge, time.Millisecond} {
		if now = now.Add(spent); alone.charge(now, spent) > time.Microsecond {
			t.Errorf("a run by itself rests after %v", spent)
		}
	}
	crowd, rest := newPace(4), time.Duration(0)
	for range 310 {
		rest = crowd.charge(now, time.Millisecond)
	}
	if rest.Round(time.Millisecond) != 100*time.Millisecond {
		t.Errorf("on three cores of four, the last of 300 runs past the burst rests for %v", rest)
	}
}
