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
	"shoal/internal/engine"
)

// Commands returns the commands of all those families.
func Commands() []*engine.Spec {
	return slices.Concat(
		keycmd.Commands(),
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
