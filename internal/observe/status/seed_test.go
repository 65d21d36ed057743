package status

import (
	"context"
	"net"
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestAnIPv6SeedIsDialedInBrackets(t *testing.T) {
	closed := redis.NewClient(&redis.Options{Dialer: func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }})
	_ = closed.Close()
	var dialed string
	dial := func(address string) *redis.Client { dialed = address; return closed }
	if _, err := Compare(t.Context(), dial, "::1:7000", DefaultTimeout); err == nil || dialed != "[::1]:7000" {
		t.Errorf("it dialed %q, and gave %v", dialed, err)
	}
}
