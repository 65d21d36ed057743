package traffic

import (
	"testing"

	"shoal/e2e/internal/wire"
)

// enough is the number of writes that shows that a writer is being served.
const enough = 20

// RunWriters is StartWriters for a test. It returns once all are being served.
func RunWriters(t testing.TB, seeds []string, tags ...string) *Writers {
	t.Helper()
	w := StartWriters(seeds, tags...)
	t.Cleanup(w.Stop)
	w.MustProgress(t)
	return w
}

// MustProgress waits until all writers are being served, or ends the test.
func (w *Writers) MustProgress(t testing.TB) {
	t.Helper()
	if err := w.Progress(enough, wire.DefaultTimeout); err != nil {
		t.Fatal(err)
	}
}

// MustLoseNothing waits until the writers are being served, stops them, and ends
// the test if an acknowledged write is missing.
func (w *Writers) MustLoseNothing(t testing.TB) {
	t.Helper()
	w.MustProgress(t)
	w.Stop()
	lost, err := w.Lost(wire.DefaultTimeout)
	if err != nil {
		t.Fatal(err)
	}
	if len(lost) > 0 {
		t.Fatalf("%d acknowledged writes are lost, from %s to %s", len(lost), lost[0], lost[len(lost)-1])
	}
	t.Logf("the longest wait for an acknowledgement was %v", w.LongestGap())
}
