package eviction

import (
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

// A full database must make room for the writes to another, and a volatile policy must spare what does not expire.
func TestEvictionReachesEveryDatabase(t *testing.T) {
	t.Parallel()
	const size = 4 << 10
	value := strings.Repeat("x", size)
	for _, program := range []proc.Program{proc.Shoal, proc.Valkey} {
		for _, policy := range []string{"allkeys-lru", "allkeys-lfu", "allkeys-random", "volatile-lru", "volatile-random", "volatile-ttl"} {
			t.Run(string(program)+" "+policy, func(t *testing.T) {
				server := proc.Run(t, proc.Options{Program: program, Args: []string{"--maxmemory", strconv.Itoa(limit), "--maxmemory-policy", policy}})
				conn := server.Connect(t)
				fill := func(db string, count int, options ...string) {
					must(t, conn, "SELECT", db)
					for i := 0; i < count && !t.Failed(); i++ {
						must(t, conn, append([]string{"SET", strconv.Itoa(i), value}, options...)...)
					}
				}
				keys := func(db string) int64 {
					must(t, conn, "SELECT", db)
					n, _ := must(t, conn, "DBSIZE").Int()
					return n
				}
				fill("9", 20)
				fill("5", limit/size, "EX", "1000")
				before := keys("5")
				fill("0", limit/size/4, "EX", "2000")
				if after := keys("5"); after >= before || keys("0") == 0 {
					t.Errorf("database 5 went from %d keys to %d, and database 0 has %d", before, after, keys("0"))
				}
				if n := keys("9"); strings.HasPrefix(policy, "volatile") && n != 20 {
					t.Errorf("%d of 20 keys without an expiry are left", n)
				}
			})
		}
	}
}
