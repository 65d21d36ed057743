package cluster

import "shoal/internal/persistence/setaside"

// SetAside returns the files of keys that the node saved before it dropped them.
func (c *Cluster) SetAside() *setaside.Store { return c.setAside }
