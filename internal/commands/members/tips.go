package members

// Tips for clients, about replies that differ between nodes with the same data.
var (
	AnyOrder  = []string{"nondeterministic_output_order"}
	AnyOutput = []string{"nondeterministic_output"}
)
