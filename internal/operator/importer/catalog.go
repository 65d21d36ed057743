package importer

import (
	"context"
	"strings"

	"shoal/internal/operator/load"
)

// amendCatalog passes a change of the source's scripts or functions to every
// master of the target. A flush is not passed on, since the target's catalog is
// that of all the source's shards.
func (b *batch) amendCatalog(ctx context.Context, args [][]byte) error {
	if len(args) < 3 {
		return nil
	}
	name, verb, last := string(args[0]), string(args[1]), string(args[len(args)-1])
	var command []string
	switch strings.ToUpper(name + " " + verb) {
	case "SCRIPT LOAD", "FUNCTION DELETE":
		command = []string{name, verb, last}
	case "FUNCTION LOAD":
		command = []string{name, verb, "REPLACE", last}
	case "FUNCTION RESTORE":
		command = []string{name, verb, string(args[2]), "REPLACE"}
	default:
		return nil
	}
	loader, err := load.Open(ctx, b.writer.dialer, b.target.address)
	if err != nil {
		return fatalError{err}
	}
	defer loader.Close()
	if err := loader.Broadcast(command); err != nil {
		return fatalError{err}
	}
	return nil
}
