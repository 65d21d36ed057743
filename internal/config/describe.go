package config

// Describe returns a setting's default and its sentence in the reference, for a
// program that offers it as a flag. The setting must exist.
func Describe(name string) (initial, doc string) {
	s := lookup(name)
	return s.initial, s.doc
}

// Working returns the names of the settings that have an effect.
func Working() (names []string) {
	for _, s := range table() {
		if s.effect == works {
			names = append(names, s.name)
		}
	}
	return names
}
