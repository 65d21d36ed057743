package importing_test

import (
	"fmt"
	"testing"

	"shoal/e2e/internal/proc"
)

func TestEveryMasterGetsTheFunctions(t *testing.T) {
	t.Parallel()
	source := standalone(t, proc.Valkey)
	load := func(name string) {
		source.Must(t, "FUNCTION", "LOAD", fmt.Sprintf("#!lua name=%[1]s\nredis.register_function('%[1]s', function() return 1 end)", name))
	}
	load("early")
	load("deleted")
	target, address := cluster(t, 0)
	r := start(t, source.Addr(), address).Says(t, following)
	load("late")
	source.Must(t, "FUNCTION", "DELETE", "deleted")
	r.Stop(t, ready)
	for _, n := range target.Nodes {
		n.Must(t, "FCALL", "early", "0")
		n.Must(t, "FCALL", "late", "0")
		if _, err := n.Call("FCALL", "deleted", "0"); err == nil {
			t.Errorf("%s has a library that the source deleted", n)
		}
	}
}
