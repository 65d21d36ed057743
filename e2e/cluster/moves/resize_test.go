package moves

import (
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/resize"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

func TestClientsDoNotNoticeNodesComeAndGo(t *testing.T) {
	if err := resize.Installed(); err != nil {
		proc.Missing(t, err.Error())
	}
	result, err := resize.Run(t.Context(), start(t, rig.Options{Replicas: 1}))
	rig.Check(t, err)
	for client, felt := range map[string]traffic.Felt{"go-redis": result.GoRedis, "ioredis": result.Ioredis} {
		t.Logf("%s in %v: %+v", client, result.Took, felt)
		if felt.Writes == 0 || felt.Errors > 0 || felt.Lost > 0 {
			t.Errorf("%s saw an error or lost a write", client)
		}
	}
}
