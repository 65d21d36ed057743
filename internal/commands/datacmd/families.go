// Package datacmd lists the families that work on keys, for a node to run and
// the proxy to route. It imports those families and what lies below them.
package datacmd

import (
	"slices"

	"shoal/internal/commands/bitmapcmd"
	"shoal/internal/commands/filtercmd"
	"shoal/internal/commands/geocmd"
	"shoal/internal/commands/hashcmd"
	"shoal/internal/commands/hllcmd"
	"shoal/internal/commands/keycmd"
	"shoal/internal/commands/listcmd"
	"shoal/internal/commands/setcmd"
	"shoal/internal/commands/sortcmd"
	"shoal/internal/commands/streamcmd"
	"shoal/internal/commands/stringcmd"
	"shoal/internal/commands/zsetcmd"
	"shoal/internal/data/filter"
	"shoal/internal/data/hash"
	"shoal/internal/data/list"
	"shoal/internal/data/set"
	"shoal/internal/data/stream"
	"shoal/internal/data/value"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

// Commands returns the commands of all those families.
func Commands() []*engine.Spec {
	return slices.Concat(
		keycmd.Commands(keycmd.Encodings{
			value.String:    stringcmd.Encoding,
			value.List:      list.Encoding,
			value.SortedSet: zset.Encoding,
			value.Set:       set.Encoding,
			value.Hash:      hash.Encoding,
			value.Stream:    stream.Encoding,
			value.Bloom:     filter.Encoding,
			value.Cuckoo:    filter.Encoding,
		}),
		stringcmd.Commands(),
		listcmd.Commands(),
		sortcmd.Commands(),
		zsetcmd.Commands(),
		geocmd.Commands(),
		hashcmd.Commands(),
		setcmd.Commands(),
		bitmapcmd.Commands(),
		hllcmd.Commands(),
		streamcmd.Commands(),
		filtercmd.Commands(),
	)
}
