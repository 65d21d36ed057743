package tablecmd

import "shoal/internal/engine"

// term is one of Redis's words, and whether it applies. The lists below are in
// the order in which Redis gives them.
type term struct {
	name    string
	applies bool
}

func applying(terms []term) []string {
	var names []string
	for _, t := range terms {
		if t.applies {
			names = append(names, t.name)
		}
	}
	return names
}

func flagNames(s *engine.Spec) []string {
	has := func(flag engine.Flags) bool { return s.Flags&flag != 0 }
	return applying([]term{
		{"write", has(engine.Write)},
		{"readonly", has(engine.ReadOnly)},
		{"denyoom", has(engine.DenyOOM)},
		{"admin", has(engine.Admin)},
		{"pubsub", has(engine.PubSub)},
		{"noscript", has(engine.NoScript)},
		{"blocking", has(engine.Blocking)},
		{"loading", has(engine.Loading)},
		{"stale", has(engine.Stale)},
		{"skip_monitor", has(engine.SkipMonitor)},
		{"skip_slowlog", has(engine.SkipSlowlog)},
		{"asking", has(engine.Asking)},
		{"fast", has(engine.Fast)},
		{"no_auth", has(engine.NoAuth)},
		{"no_mandatory_keys", has(engine.Script)},
		{"no_async_loading", has(engine.NoAsyncLoading)},
		{"no_multi", has(engine.NoMulti)},
		{"movablekeys", rangeOf(s.Keys).partial},
		{"allow_busy", has(engine.AllowBusy)},
	})
}

func accessNames(access engine.Access) []string {
	has := func(flag engine.Access) bool { return access&flag != 0 }
	return applying([]term{
		{"RO", has(engine.RO)},
		{"RW", has(engine.RW)},
		{"OW", has(engine.OW)},
		{"RM", has(engine.RM)},
		{"access", has(engine.Reads)},
		{"update", has(engine.Updates)},
		{"insert", has(engine.Inserts)},
		{"delete", has(engine.Deletes)},
		{"not_key", has(engine.NotKey)},
		{"incomplete", has(engine.Incomplete)},
		{"variable_flags", has(engine.VariableFlags)},
	})
}
