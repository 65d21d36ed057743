package troubleshooting_test

import (
	"fmt"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

func TestAdviceOnValuesOnDisk(t *testing.T) {
	t.Parallel()
	node := proc.Run(t, proc.Options{Args: []string{"--appendonly", "no", "--maxmemory", "3mb", "--tier-max-size", "32mb"}})
	o := at(t, node.Addr())
	fill := func(prefix string, size int) {
		conn := node.Connect(t)
		for i := 0; ; i++ {
			if _, err := conn.Call("SET", fmt.Sprint(strings.Repeat(prefix, 1000), i), strings.Repeat("v", size)); err != nil {
				match(t, "the refusal", err.Error(), "OOM")
				return
			}
		}
	}
	fill("k", 1)
	o.mend("keys-fill-memory")
	fill("v", 100_000)
	o.mend("tier-full")
	out, _ := proc.Operator(t, "status", node.Addr()).Output() // It exits with 1 for other findings.
	match(t, "the status", string(out), `MiB on disk`)
}
