package eviction

import (
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
)

// Until its last piece the value is a young key that expires soon, and each piece needs room.
func TestALargeValueMigratesIntoAFullCache(t *testing.T) {
	t.Parallel()
	source, target := proc.Run(t, proc.Options{}), startCache(t)
	source.Must(t, "EVAL", "for i = 1, 3000 do redis.call('HSET', KEYS[1], i, string.rep('x', 1000)) end", "1", "large")
	for _, policy := range []string{"volatile-ttl", "allkeys-lfu", "allkeys-random"} {
		target.Must(t, "FLUSHALL")
		target.Must(t, "CONFIG", "SET", "maxmemory-policy", policy, "lfu-log-factor", "0")
		target.Must(t, "EVAL", `for i = 1, 600 do
			redis.call('SET', i, string.rep('x', 10000), 'EX', 3600)
			for _ = 1, 250 do redis.call('TOUCH', i) end
		end`, "0")
		before := field(t, target, "evicted_keys")
		if _, err := source.Call("MIGRATE", target.Host, strconv.Itoa(target.Port), "large", "0", "30000", "COPY"); err != nil {
			t.Errorf("%s: %v", policy, err)
		} else if field(t, target, "evicted_keys") == before {
			t.Errorf("%s: the cache was not full", policy)
		}
	}
}
