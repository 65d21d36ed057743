package tablecmd

import "shoal/internal/command"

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

func flagNames(s *command.Spec) []string {
	has := func(flag command.Flags) bool { return s.Flags&flag != 0 }
	return applying([]term{
		{"write", has(command.Write)},
		{"readonly", has(command.ReadOnly)},
		{"denyoom", has(command.DenyOOM)},
		{"admin", has(command.Admin)},
		{"pubsub", has(command.PubSub)},
		{"noscript", has(command.NoScript)},
		{"blocking", has(command.Blocking)},
		{"loading", has(command.Loading)},
		{"stale", has(command.Stale)},
		{"skip_monitor", has(command.SkipMonitor)},
		{"skip_slowlog", has(command.SkipSlowlog)},
		{"asking", has(command.Asking)},
		{"fast", has(command.Fast)},
		{"no_auth", has(command.NoAuth)},
		{"no_mandatory_keys", has(command.Nests)},
		{"no_async_loading", has(command.NoAsyncLoading)},
		{"no_multi", has(command.NoMulti)},
		{"movablekeys", rangeOf(s.Keys).partial},
		{"allow_busy", has(command.AllowBusy)},
	})
}

func accessNames(access command.Access) []string {
	has := func(flag command.Access) bool { return access&flag != 0 }
	return applying([]term{
		{"RO", has(command.RO)},
		{"RW", has(command.RW)},
		{"OW", has(command.OW)},
		{"RM", has(command.RM)},
		{"access", has(command.Reads)},
		{"update", has(command.Updates)},
		{"insert", has(command.Inserts)},
		{"delete", has(command.Deletes)},
		{"not_key", has(command.NotKey)},
		{"incomplete", has(command.Incomplete)},
		{"variable_flags", has(command.VariableFlags)},
	})
}
