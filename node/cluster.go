package node

type clusterParts struct{}

func (a *assembly) wireCluster() error { return nil }
