package shipping_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
)

// A key of each of three masters.
var keys = []string{"a", "b", "c"}

func connect(t *testing.T, seed, password string) *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{seed}, Password: password, Dialer: dial, ReadTimeout: proc.Patience})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// dial reads /etc/hosts anew, since Go's resolver keeps it for some seconds.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	if _, err := netip.ParseAddrPort(address); err != nil {
		name, port, _ := net.SplitHostPort(address)
		hosts, err := os.ReadFile("/etc/hosts")
		line := regexp.MustCompile(`(?m)^(\S+) ` + regexp.QuoteMeta(name) + `( |$)`).FindSubmatch(hosts)
		if line == nil {
			return nil, fmt.Errorf("no host is called %q: %w", name, err)
		}
		address = net.JoinHostPort(string(line[1]), port)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func writeKeys(ctx context.Context, client *redis.ClusterClient) error {
	for _, key := range keys {
		if err := client.Set(ctx, key, "value of "+key, 0).Err(); err != nil {
			return err
		}
	}
	return nil
}

// expectKeys bears a failover, which a busy machine can cause at any time, but no wrong answer.
func expectKeys(t *testing.T, client *redis.ClusterClient) {
	t.Helper()
	for _, key := range keys {
		proc.Eventually(t, "a key is served", func() error {
			got, err := client.Get(t.Context(), key).Result()
			if (err == nil || errors.Is(err, redis.Nil)) && got != "value of "+key {
				t.Fatalf("GET %s = %q", key, got)
			}
			return err
		})
	}
}
