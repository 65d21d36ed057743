// Package ensure holds the checks that the tests of many packages share. Only
// tests import it, and it imports nothing of Shoal.
package ensure

import (
	"testing"
	"time"
)

// patience is enough for what should happen soon, even on a busy machine.
const patience = 30 * time.Second

// NoError ends the test on an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until a condition holds, and ends the test if that takes too long.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
