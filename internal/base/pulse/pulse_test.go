package pulse

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsThatBeginApartEndTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin = time.Now()
		time.Sleep(410 * time.Millisecond)
		short := Next(Period)
		time.Sleep(37 * time.Millisecond)
		for _, wait := range []<-chan time.Time{Next(5 * Period), short} {
			if got := (<-wait).Sub(origin); got != 5*Period {
				t.Errorf("a wait ended at %v", got)
			}
		}
		if got := Until(Period); got != Period {
			t.Errorf("right on a pulse, the next is %v away", got)
		}
	})
}
