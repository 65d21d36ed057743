// Package datacmd lists the families that work on keys, for a node to run and
// the proxy to route. It imports those families and what lies below them.
package datacmd

import (
	"slices"

	"shoal/internal/command"
	"shoal/internal/command/bitmapcmd"
	"shoal/internal/command/filtercmd"
	"shoal/internal/command/geocmd"
	"shoal/internal/command/hashcmd"
	"shoal/internal/command/hllcmd"
	"shoal/internal/command/keycmd"
	"shoal/internal/command/listcmd"
	"shoal/internal/command/setcmd"
	"shoal/internal/command/sortcmd"
	"shoal/internal/command/streamcmd"
	"shoal/internal/command/stringcmd"
	"shoal/internal/command/zsetcmd"
	"shoal/internal/value"
	"shoal/internal/value/filter"
	"shoal/internal/value/hash"
	"shoal/internal/value/list"
	"shoal/internal/value/set"
	"shoal/internal/value/stream"
	"shoal/internal/value/zset"
)

// Commands returns the commands of all those families.
func Commands() []*command.Spec {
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
