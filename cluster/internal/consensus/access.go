package consensus

// Access is what a node asks of its clients. It is empty where that is unknown or
// lies between the two, and on a release that does not tell.
type Access string

// The kinds of access.
const (
	// Open lets a client do anything without logging in.
	Open Access = "open"
	// Guarded lets a client do nothing until it has logged in.
	Guarded Access = "guarded"
)

// exposes reports whether a MEET would open a guarded side to the clients of an open
// one. An empty node may still join an open cluster, which is how one gets a password.
func exposes(a, b *Greeting) bool {
	if a.Access == Open {
		a, b = b, a
	}
	harmless := a.Lone && !a.HasSlots && b.HasSlots
	return a.Access == Guarded && b.Access == Open && !harmless
}
