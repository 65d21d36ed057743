package remote

// Args gives the words of a command the form that go-redis takes.
func Args[T string | []byte](words []T) []any {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	return args
}
