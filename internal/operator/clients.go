package operator

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const pollInterval = 20 * time.Millisecond

// clients holds a client for each node that has been addressed.
type clients map[netip.AddrPort]*redis.Client

func (c clients) of(node netip.AddrPort) *redis.Client {
	if c[node] == nil {
		// await does the retrying, and a pool of one would stop dialling for a
		// second after its first failure.
		c[node] = redis.NewClient(&redis.Options{
			Addr: node.String(), Protocol: 2, DisableIdentity: true, ContextTimeoutEnabled: true,
			MaxRetries: -1, DialerRetries: 1, DialerRetryTimeout: pollInterval, PoolSize: 256,
		})
	}
	return c[node]
}

func (c clients) close() {
	for _, client := range c {
		_ = client.Close() // no request is in flight
	}
}

// await repeats an attempt on a node until it succeeds or ctx ends.
func (c clients) await(ctx context.Context, node netip.AddrPort, goal string, attempt func(*redis.Client) error) error {
	var last error
	for {
		err := attempt(c.of(node))
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, while waiting for %s to %s (%w)", context.Cause(ctx), node, goal, last)
		case <-time.After(pollInterval):
		}
	}
}

// infoField finds a value in the reply of INFO or CLUSTER INFO.
func infoField(info, name string) string {
	for line := range strings.Lines(info) {
		if value, ok := strings.CutPrefix(line, name+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func expectField(reply *redis.StringCmd, name, want string) error {
	info, err := reply.Result()
	if got := infoField(info, name); err == nil && got != want {
		return fmt.Errorf("%s is %q", name, got)
	}
	return err
}
