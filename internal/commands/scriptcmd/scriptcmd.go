// Package scriptcmd has the commands that keep and run Lua scripts and functions.
// Their source is in the keyspace's catalog; this package holds what is compiled
// from it, and the scripts that have run for long. It may import engine, script
// and the packages below them.
package scriptcmd

import (
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/base/memory"
	"shoal/internal/engine"
	"shoal/internal/script"
	"shoal/internal/script/catalog"
)

// Family is one node's scripting.
type Family struct {
	catalog *catalog.Catalog
	logger  *slog.Logger
	long    longRuns
	memory  *script.Pool

	functions atomic.Pointer[index]
	// indexing is held while libraries are compiled.
	indexing sync.Mutex
}

// New returns the family for a catalog. logger takes what scripts log.
func New(c *catalog.Catalog, governor *memory.Governor, logger *slog.Logger) *Family {
	f := &Family{catalog: c, logger: logger}
	f.memory = script.NewPool(func() int { return int(governor.Budgets().Scripts) }, &governor.Scripts)
	f.long.pace = newPace(min(runtime.NumCPU(), runtime.GOMAXPROCS(0)))
	f.functions.Store(&index{})
	return f
}

// Commands returns the commands.
func (f *Family) Commands() []*engine.Spec {
	return slices.Concat(f.evalCommands(), f.callCommands(), []*engine.Spec{f.scriptCommand(), f.functionCommand()})
}

// Info returns the family's lines of INFO.
func (f *Family) Info() []engine.InfoSection {
	return []engine.InfoSection{{Name: "Memory", Write: func(info *engine.Info) {
		usage, libraries := f.catalog.Usage(), f.catalog.Libraries().All
		var code int64
		for _, l := range libraries {
			code += int64(len(l.Code))
		}
		info.Int("used_memory_scripts_eval", usage.Bytes)
		info.Int("number_of_cached_scripts", usage.Scripts)
		info.Int("number_of_functions", int64(len(f.functions.Load().byName)))
		info.Int("number_of_libraries", int64(len(libraries)))
		info.Int("used_memory_functions", code)
		info.Bytes("used_memory_scripts", usage.Bytes+code)
	}}, {Name: "Stats", Write: func(info *engine.Info) {
		info.Int("evicted_scripts", f.catalog.Usage().Evicted)
	}}}
}

// toAll returns the tips for commands that a cluster client must send to several nodes.
func toAll(nodes, response string) []string {
	return []string{"request_policy:" + nodes, "response_policy:" + response}
}

// isFlushMode reports whether what follows FLUSH is valid.
func isFlushMode(c *engine.Call) bool {
	return len(c.Args) == 2 || len(c.Args) == 3 && (c.Is(2, "SYNC") || c.Is(2, "ASYNC"))
}
