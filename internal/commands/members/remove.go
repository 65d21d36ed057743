package members

// Remove calls remove for each name, and counts those that were there.
func Remove(names [][]byte, remove func(name []byte) (found bool)) (removed int) {
	for _, name := range names {
		if remove(name) {
			removed++
		}
	}
	return removed
}
