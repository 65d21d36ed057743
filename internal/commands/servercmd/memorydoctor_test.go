package servercmd

import (
	"strings"
	"testing"

	"shoal/internal/config"
	"shoal/internal/data/arena"
)

func TestTheMemoryDoctorFindsEachTroubleAlone(t *testing.T) {
	const gb = 1 << 30
	cache := config.Memory{MaxMemory: gb, MaxMemoryPolicy: "allkeys-lru"}
	for _, c := range []struct {
		memory   usage
		settings config.Memory
		want     string
	}{
		{usage{used: 1 << 20, runtime: 8 << 20}, config.Memory{}, ""},
		{usage{used: gb}, cache, ""},
		{usage{used: gb}, config.Memory{}, "process's limit allows"},
		{usage{used: gb}, config.Memory{MaxMemory: gb, MaxMemoryPolicy: config.NoEviction}, "Raise maxmemory"},
		{usage{used: gb}, config.Memory{MaxMemory: gb, MaxMemoryPolicy: "volatile-lru"}, "allkeys"},
		{usage{used: gb, arena: arena.Usage{Blocks: gb, Resident: 2 * gb}}, cache, "MEMORY PURGE"},
		{usage{used: gb, runtime: 2 * gb}, cache, "CLIENT LIST"},
	} {
		got := c.memory.findings(c.settings, gb, 0)
		if len(got) != min(1, len(c.want)) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%+v under %+v: got %q, want %q", c.memory, c.settings, got, c.want)
		}
	}
}
