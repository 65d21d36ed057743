package node

import (
	"slices"

	"shoal/internal/command"
	"shoal/internal/command/bitmapcmd"
	"shoal/internal/command/hashcmd"
	"shoal/internal/command/hllcmd"
	"shoal/internal/command/keycmd"
	"shoal/internal/command/listcmd"
	"shoal/internal/command/setcmd"
	"shoal/internal/command/stringcmd"
	"shoal/internal/value"
	"shoal/internal/value/hash"
	"shoal/internal/value/list"
	"shoal/internal/value/set"
)

// dataCommands lists the families that work on keys.
func dataCommands() []*command.Spec {
	return slices.Concat(
		keycmd.Commands(keycmd.Encodings{
			value.String: stringcmd.Encoding,
			value.List:   list.Encoding,
			value.Set:    set.Encoding,
			value.Hash:   hash.Encoding,
		}),
		stringcmd.Commands(),
		listcmd.Commands(),
		hashcmd.Commands(),
		setcmd.Commands(),
		bitmapcmd.Commands(),
		hllcmd.Commands(),
	)
}
