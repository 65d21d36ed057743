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

func categories(s *command.Spec) []string {
	if s.Run == nil && s.Flags == 0 && len(s.Subcommands) > 0 {
		return []string{"@slow"} // only its subcommands run
	}
	has := func(flag command.Flags) bool { return s.Flags&flag != 0 }
	declares := func(category command.Categories) bool { return s.Categories&category != 0 }
	collections := declares(command.CollectionCategories)
	return applying([]term{
		{"@keyspace", declares(command.KeyspaceCategory)},
		{"@read", has(command.ReadOnly) && s.Group != command.Scripting},
		{"@write", has(command.Write)},
		{"@set", s.Group == command.Sets || collections},
		{"@sortedset", s.Group == command.SortedSets || collections},
		{"@list", s.Group == command.Lists || collections},
		{"@hash", s.Group == command.Hashes},
		{"@string", s.Group == command.Strings},
		{"@bitmap", s.Group == command.Bitmaps},
		{"@hyperloglog", s.Group == command.HyperLogLogs},
		{"@geo", s.Group == command.Geo},
		{"@stream", s.Group == command.Streams},
		{"@pubsub", has(command.PubSub)},
		{"@admin", has(command.Admin) || declares(command.AdminCategory)},
		{"@fast", has(command.Fast)},
		{"@slow", !has(command.Fast)},
		{"@blocking", has(command.Blocking)},
		{"@dangerous", has(command.Admin) || declares(command.DangerousCategory)},
		{"@connection", s.Group == command.Connection || declares(command.ConnectionCategory)},
		{"@transaction", s.Group == command.Transactions},
		{"@scripting", s.Group == command.Scripting},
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
		{"incomplete", has(command.Incomplete)},
		{"variable_flags", has(command.VariableFlags)},
	})
}
