package importing_test

import (
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

func TestNoticesEvictions(t *testing.T) {
	t.Parallel()
	source := standalone(t, proc.Valkey)
	for i := range 200 {
		source.Must(t, "SET", strconv.Itoa(i), strings.Repeat("x", 50_000))
	}
	target, address := cluster(t, 0)
	target.Nodes[0].Must(t, "CONFIG", "SET", "maxmemory", "2mb", "maxmemory-policy", "allkeys-lru")
	start(t, source.Addr(), address).Ends(t, false, address+" has evicted")
}
