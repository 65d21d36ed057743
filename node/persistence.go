package node

type persistenceParts struct{}

func (a *assembly) wirePersistence() error { return nil }
