package node

import (
	"slices"

	"shoal/internal/command"
	"shoal/internal/command/bitmapcmd"
	"shoal/internal/command/hllcmd"
	"shoal/internal/command/keycmd"
	"shoal/internal/command/listcmd"
	"shoal/internal/command/stringcmd"
	"shoal/internal/value"
	"shoal/internal/value/list"
)

// dataCommands lists the families that work on keys.
func dataCommands() []*command.Spec {
	return slices.Concat(
		keycmd.Commands(keycmd.Encodings{
			value.String: stringcmd.Encoding,
			value.List:   list.Encoding,
		}),
		stringcmd.Commands(),
		listcmd.Commands(),
		bitmapcmd.Commands(),
		hllcmd.Commands(),
	)
}
