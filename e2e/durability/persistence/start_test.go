package persistence_test

import (
	"strings"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// firstReply launches a server, and sends it a write as soon as its port is open.
func firstReply(t *testing.T, s *proc.Server) (reply wire.Reply, after time.Duration) {
	t.Helper()
	launched := time.Now()
	rig.Check(t, s.Launch())
	// Eventually's pauses would miss the moment.
	for {
		reply, err := s.Do("SET", "k", "v")
		if after = time.Since(launched); err == nil {
			return reply, after
		} else if after > proc.Patience {
			t.Fatal(err)
		}
	}
}

func TestOnlyASlowStartAnswersLoading(t *testing.T) {
	const quiet = 500 * time.Millisecond
	proc.ShoalPath(t) // so that the build is not timed
	for range 5 {
		if reply, after := firstReply(t, prepare(t, proc.Shoal)); reply.Err() != nil && after < quiet {
			t.Errorf("an empty server answered %s after %v", reply, after)
		}
	}
	slow := prepare(t, proc.Shoal)
	slow.StallLoading(t)
	if reply, after := firstReply(t, slow); !strings.HasPrefix(reply.Text, "LOADING") || after < quiet {
		t.Errorf("a loading server answered %s after %v", reply, after)
	}
}
