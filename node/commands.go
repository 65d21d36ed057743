package node

func (a *assembly) wireCommands() error {
	a.commands = append(a.commands, dataCommands()...)
	return nil
}
