package chaos

func freeze(f *fault) error {
	n, err := f.seizeOne()
	if err != nil {
		return err
	}
	if err := n.Freeze(); err != nil {
		return err
	}
	f.last()
	return n.Thaw()
}
