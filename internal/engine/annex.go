package engine

import (
	"slices"

	"shoal/internal/engine/acl"
	"shoal/internal/engine/admission"
	"shoal/internal/replication/replog"
)

// Annex returns an engine for the Sentinel port of the node. It has only these commands,
// none of which may use keys, and its own clients and channels. It knows nothing
// of the node's role or load, and so always answers.
//
// If guarded, it has the node's users, whose rules can then name its commands. Call
// it after Install, and before any user is defined.
func (e *Engine) Annex(specs []*Spec, guarded bool) *Engine {
	annex := newEngine(Parts{Settings: e.Settings, Keyspace: e.Keyspace, Log: replog.NewLog(), Gate: new(replog.Gate), Control: admission.New()}, e.Memory)
	annex.host, annex.DescribeClient = e, e.DescribeClient
	annex.table = NewTable(specs)
	annex.offered, annex.Users.Catalog = annex.table, annex.table.enumerate()
	if !guarded {
		return annex
	}
	own, shared := annex.Users.Catalog.Commands, &e.Users.Catalog
	for _, parent := range annex.table.specs {
		for _, s := range append([]*Spec{parent}, parent.Subcommands...) {
			id := slices.IndexFunc(shared.Commands, func(known acl.Command) bool { return known.Name == s.fullName })
			if id < 0 {
				id, shared.Commands = len(shared.Commands), append(shared.Commands, own[s.id])
			}
			s.id = id
		}
	}
	annex.Users, annex.Clients.users, e.annex = e.Users, e.Users, annex
	return annex
}

// SharingUsers returns the engines whose clients act as this one's users.
func (e *Engine) SharingUsers() []*Engine {
	if e.annex == nil {
		return []*Engine{e}
	}
	return []*Engine{e, e.annex}
}
