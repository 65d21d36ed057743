package node

type replicationParts struct{}

func (a *assembly) wireReplication() error { return nil }
