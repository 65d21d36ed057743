package servercmd

import (
	"strings"
	"testing"

	"shoal/internal/arena"
	"shoal/internal/config"
)

func TestTheMemoryDoctorFindsEachTroubleAlone(t *testing.T) {
	const gb = 1 << 30
	cache := config.Memory{MaxMemory: gb, MaxMemoryPolicy: "allkeys-lru"}
	for _, c := range []struct {
		memory   memory
		settings config.Memory
		want     string
	}{
		{memory{used: 1 << 20, runtime: 8 << 20}, config.Memory{}, ""},
		{memory{used: gb}, cache, ""},
		{memory{used: gb}, config.Memory{}, "1.00G, and nothing limits"},
		{memory{used: gb}, config.Memory{MaxMemory: gb, MaxMemoryPolicy: config.NoEviction}, "Raise maxmemory"},
		{memory{used: gb}, config.Memory{MaxMemory: gb, MaxMemoryPolicy: "volatile-lru"}, "allkeys"},
		{memory{used: gb, arena: arena.Usage{Blocks: gb, Resident: 2 * gb}}, cache, "MEMORY PURGE"},
		{memory{used: gb, runtime: 2 * gb}, cache, "CLIENT LIST"},
	} {
		got := c.memory.findings(c.settings, 0)
		if len(got) != min(1, len(c.want)) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%+v under %+v: got %q, want %q", c.memory, c.settings, got, c.want)
		}
	}
}
