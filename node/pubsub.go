package node

import "shoal/internal/commands/pubsubcmd"

func (a *assembly) wirePubSub() error {
	family := pubsubcmd.New(a.engine, a.replication.HasReplicas)
	a.commands = append(a.commands, family.Commands()...)
	a.sections = append(a.sections, family.Info()...)
	a.background(a.engine.PubSub.Run)
	a.background(family.Run)
	return nil
}
