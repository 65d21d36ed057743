package engine

import "shoal/internal/wire/resp"

// KeySpec finds some of a command's keys, as a key specification of Redis does.
type KeySpec struct {
	Access Access
	// The search begins at argument Index or, if Keyword is set, after the first
	// such word from Index on. A negative Index looks for it from the end back.
	// With neither, the keys are unknown and Spec.FindKeys must find them.
	Index   int
	Keyword string
	// Counted means that the search begins at the number of keys, which follow it.
	Counted bool
	// Otherwise Last is the last key's distance from the first or, if negative,
	// its place from the end; and a Limit of 2 keeps only the first half.
	Last, Limit int
	// Step is the distance between keys; 0 means 1.
	Step int
}

// Access is what a command does to a key: one of the first four, and any of the others.
type Access uint16

// Redis's key flags.
const (
	RO Access = 1 << iota
	RW
	OW
	RM
	Reads // Redis's "access"
	Updates
	Inserts
	Deletes
	Incomplete
	VariableFlags
	// NotKey marks a shard channel. It only tells clients where to send the command.
	NotKey
)

// Key declares one key at an index.
func Key(index int, access Access) KeySpec { return KeySpec{Access: access, Index: index} }

// FirstKey declares that the only key is the first argument.
func FirstKey(access Access) []KeySpec { return []KeySpec{Key(1, access)} }

// KeysFrom declares that every argument from an index on is a key.
func KeysFrom(index int, access Access) KeySpec {
	return KeySpec{Access: access, Index: index, Last: -1}
}

// CountedKeys declares a number of keys at an index, and then the keys.
func CountedKeys(index int, access Access) KeySpec {
	return KeySpec{Access: access, Index: index, Counted: true}
}

// AppendKeys appends the keys that the spec finds in args. Where args are
// malformed it finds none, and the handler must refuse them before it uses any.
func (k *KeySpec) AppendKeys(dst, args [][]byte) [][]byte {
	first := k.begin(args)
	if first <= 0 || first >= len(args) || k.Access == NotKey {
		return dst
	}
	last := first + k.Last
	switch {
	case k.Counted:
		n, ok := resp.ParseInt(args[first])
		if !ok || n < 0 || n >= int64(len(args)-first) {
			return dst
		}
		first, last = first+1, first+int(n)*max(1, k.Step)
	case k.Limit > 1:
		last = first + (len(args)-first)/k.Limit + k.Last
	case k.Last < 0:
		last = len(args) + k.Last
	}
	for i := first; i <= last && i < len(args); i += max(1, k.Step) {
		dst = append(dst, args[i])
	}
	return dst
}

func (k *KeySpec) begin(args [][]byte) int {
	if k.Keyword == "" {
		return k.Index
	}
	i, step := k.Index, 1
	if i < 0 {
		i, step = len(args)+i, -1
	}
	for ; i > 0 && i < len(args); i += step {
		if Is(args[i], k.Keyword) {
			return i + 1
		}
	}
	return 0
}

// AppendKeys appends the keys of a request whose arity is right.
func (s *Spec) AppendKeys(dst, args [][]byte) [][]byte {
	if s.FindKeys != nil {
		return s.FindKeys(dst, args)
	}
	for i := range s.Keys {
		dst = s.Keys[i].AppendKeys(dst, args)
	}
	return dst
}

// AppendAccess appends what a request does to each of the keys that AppendKeys finds.
func (s *Spec) AppendAccess(dst []Access, args [][]byte) []Access {
	s.visitKeys(nil, args, func(access Access) { dst = append(dst, access) })
	return dst
}

// visitKeys is AppendKeys into an empty buffer. It tells visit what is done to each key.
func (s *Spec) visitKeys(keys, args [][]byte, visit func(Access)) [][]byte {
	if s.FindKeys != nil {
		keys = s.FindKeys(keys, args)
		for i := range keys {
			// The first key is the first specification's, and the others the last's.
			visit(s.access(min(i, 1)*(len(s.Keys)-1), args))
		}
		return keys
	}
	for i := range s.Keys {
		before := len(keys)
		keys = s.Keys[i].AppendKeys(keys, args)
		for range len(keys) - before {
			visit(s.access(i, args))
		}
	}
	return keys
}

// access returns what a request does to the keys of one specification.
func (s *Spec) access(i int, args [][]byte) Access {
	if s.AccessOf != nil {
		return s.AccessOf(args)
	}
	return s.Keys[i].Access
}
