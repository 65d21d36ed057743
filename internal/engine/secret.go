package engine

import (
	"slices"

	"shoal/internal/base/secret"
)

var redacted = []byte(secret.Mask)

// SecretFrom is a Spec.Secret for a command whose arguments from an index on may all be secrets.
func SecretFrom(first int) func([][]byte, int) bool {
	return func(_ [][]byte, i int) bool { return i >= first }
}

// Redact returns args as they may be shown to others. It leaves args as they are,
// and may return them.
func (s *Spec) Redact(args [][]byte) [][]byte {
	if s.Secret == nil {
		return args
	}
	shown := slices.Clone(args)
	for i := 1; i < len(args); i++ {
		if s.Secret(args, i) {
			shown[i] = redacted
		}
	}
	return shown
}
