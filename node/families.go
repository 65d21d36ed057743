package node

import "shoal/internal/command"

// dataCommands lists the families that work on keys.
func dataCommands() []*command.Spec {
	return nil
}
