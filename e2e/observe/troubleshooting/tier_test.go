package troubleshooting_test

import (
	"fmt"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestAdviceOnValuesOnDisk(t *testing.T) {
	t.Parallel()
	node := rig.Run(t, rig.Options{Masters: 1, Args: []string{"--appendonly", "no", "--maxmemory", "3mb", "--tier-max-size", "32mb"}}).Nodes[0]
	o := at(t, node.Addr())
	fill := func(prefix string, size int) {
		conn := node.Connect(t)
		for i := 0; ; i++ {
			if _, err := conn.Call("SET", fmt.Sprint(strings.Repeat(prefix, 10_000), i), strings.Repeat("v", size)); err != nil {
				match(t, "the refusal", err.Error(), "OOM")
				return
			}
		}
	}
	fill("k", 1)
	o.mend("keys-fill-memory")
	fill("v", 500_000)
	o.mend("tier-full")
	out, _ := proc.Operator(t, "status", node.Addr()).Output() // It exits with 1 for other findings.
	match(t, "the status", string(out), `MiB on disk`)
}
