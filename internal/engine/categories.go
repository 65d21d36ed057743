package engine

import (
	"slices"

	"shoal/internal/engine/acl"
)

// The groups that a module provides in Redis.
const (
	BloomFilters  Group = "bloom"
	CuckooFilters Group = "cuckoo"
)

type membership struct {
	category string
	member   bool
}

// memberships lists every ACL category, in Redis's order.
func (s *Spec) memberships() []membership {
	has := func(flag Flags) bool { return s.Flags&flag != 0 }
	declares := func(category Categories) bool { return s.Categories&category != 0 }
	collections := declares(CollectionCategories)
	return []membership{
		{"keyspace", declares(KeyspaceCategory)},
		{"read", has(ReadOnly) && s.Group != Scripting},
		{"write", has(Write)},
		{"set", s.Group == Sets || collections},
		{"sortedset", s.Group == SortedSets || collections},
		{"list", s.Group == Lists || collections},
		{"hash", s.Group == Hashes},
		{"string", s.Group == Strings},
		{"bitmap", s.Group == Bitmaps},
		{"hyperloglog", s.Group == HyperLogLogs},
		{"geo", s.Group == Geo},
		{"stream", s.Group == Streams},
		{"pubsub", has(PubSub)},
		{"admin", has(Admin) || declares(AdminCategory)},
		{"fast", has(Fast)},
		{"slow", !has(Fast)},
		{"blocking", has(Blocking)},
		{"dangerous", has(Admin) || declares(DangerousCategory)},
		{"connection", s.Group == Connection || declares(ConnectionCategory)},
		{"transaction", s.Group == Transactions},
		{"scripting", s.Group == Scripting},
		{"bloom", s.Group == BloomFilters},
		{"cuckoo", s.Group == CuckooFilters},
	}
}

// CategoryNames returns the command's ACL categories, without their @.
func (s *Spec) CategoryNames() (names []string) {
	if s.Run == nil && s.Flags == 0 && len(s.Subcommands) > 0 {
		return []string{"slow"} // only its subcommands run
	}
	for _, m := range s.memberships() {
		if m.member {
			names = append(names, m.category)
		}
	}
	return names
}

// enumerate numbers the commands and subcommands, and adds those that a catalog lacks for rules to name.
func (t *Table) enumerate(catalog *acl.Catalog) {
	catalog.Categories = nil
	for _, m := range new(Spec).memberships() {
		catalog.Categories = append(catalog.Categories, m.category)
	}
	known := catalog.Commands
	for _, parent := range t.specs {
		for _, s := range append([]*Spec{parent}, parent.Subcommands...) {
			if s.id = slices.IndexFunc(known, func(c acl.Command) bool { return c.Name == s.fullName }); s.id < 0 {
				s.id = len(catalog.Commands)
				catalog.Commands = append(catalog.Commands, acl.Command{Name: s.fullName, Categories: s.CategoryNames()})
			}
		}
	}
}
