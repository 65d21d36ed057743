package rig

import (
	"errors"
	"testing"

	"shoal/e2e/internal/netns"
	"shoal/e2e/internal/proc"
)

// errNoNetwork is why the tests have no private network, or nil.
var errNoNetwork = errors.New("TestMain has not called rig.EnterNetwork")

// EnterNetwork moves a package's tests into a private network, if the system
// allows that. TestMain calls it.
func EnterNetwork() {
	// The build may need the network. If it fails, the first test says so.
	_, _ = proc.Shoal.Path()
	errNoNetwork = netns.Enter()
}

// NeedNetwork calls proc.Missing unless EnterNetwork has succeeded.
func NeedNetwork(t testing.TB) {
	t.Helper()
	if errNoNetwork != nil {
		proc.Missing(t, errNoNetwork.Error())
	}
}
