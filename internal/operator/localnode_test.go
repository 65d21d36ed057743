package operator

import (
	"net/netip"
	"strings"
	"syscall"
	"testing"
)

func TestATakenPortMayOnlyBeLent(t *testing.T) {
	for address, want := range map[string]bool{"127.0.0.1:17000": false, "127.0.0.1:40004": true} {
		err := portError(netip.MustParseAddrPort(address), syscall.EADDRINUSE, "stop what uses it")
		if strings.Contains(err.Error(), "outgoing connection") != want {
			t.Errorf("%s: %v", address, err)
		}
	}
}
