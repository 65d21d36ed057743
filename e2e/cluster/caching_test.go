package cluster

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestRueidisKeepsNoStaleValueInItsCache(t *testing.T) {
	const key = "foo"
	c := rig.Run(t, rig.Options{Replicas: 1})
	readers := map[string]rueidis.Client{}
	for name, onReplicas := range map[string]func(rueidis.Completed) bool{
		"masters": nil, "replicas": func(command rueidis.Completed) bool { return command.IsReadOnly() },
	} {
		client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: c.Addrs(), SendToReplicas: onReplicas})
		rig.Check(t, err)
		t.Cleanup(client.Close)
		readers[name] = client
	}

	// Only an invalidation can bring the new value, since the old one is cached for an hour.
	version := 0
	change := func(on *rig.Node, when string) {
		t.Helper()
		version++
		want := strconv.Itoa(version)
		proc.Eventually(t, "the key is written "+when, func() error {
			_, err := on.Call("SET", key, want)
			return err
		})
		for name, client := range readers {
			proc.Eventually(t, "the reader of "+name+" has cached the new value "+when, func() error {
				result := client.DoCache(t.Context(), client.B().Get().Key(key).Cache(), time.Hour)
				if got, err := result.ToString(); got != want || !result.IsCacheHit() {
					return fmt.Errorf("got %q (%w), from the cache: %t", got, err, result.IsCacheHit())
				}
				return nil
			})
		}
	}

	master, replica := c.MustShard(t, key)
	change(master, "at first")
	change(master, "again")

	rig.Check(t, c.Promote(replica))
	change(replica, "after a handover")
	c.MustSettle(t)

	target, heir := c.MustShard(t, rig.Tags[0])
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: replica, Target: target, First: rig.Slot(key), Last: rig.Slot(key)}.Run())
	change(target, "after a slot move")

	target.Kill()
	change(heir, "after a failover")
}
