package engine_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"shoal/internal/engine/admission"
	"shoal/slots"
)

// handOver pauses one key's slot, as either side of a move does.
func (n *nester) handOver(key string) {
	routes := *n.Control.State().Routes
	routes.Held, routes.Slots[slots.Of([]byte(key))].Status = true, admission.Held
	n.Control.SetRoutes(&routes)
}

// inABubble runs a test on a fake clock, with a key in the slot that is to move.
func inABubble(t *testing.T, name string, test func(*testing.T, *nester)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			n := startNester(t)
			n.serveAllBut("far")
			play(t, n.client(), "PUT moving 1 -> +OK")
			test(t, n)
		})
	})
}

func (n *nester) expect(reply, prefix string, flushes uint64) {
	n.t.Helper()
	if !strings.HasPrefix(reply, prefix) || n.Keyspace.Flushes() != flushes {
		n.t.Errorf("got %q and %d flushes, want %q and %d", reply, n.Keyspace.Flushes(), prefix, flushes)
	}
}

func TestAScriptKeepsOutOfSlotsThatAreChangingHands(t *testing.T) {
	for script, wait := range map[string]time.Duration{
		"RUNAT a FLUSHALL":                      time.Second,
		"RUNAT a FLUSHDB":                       time.Second,
		"RUNAT a KEYS,*":                        time.Second,
		"RUNAT a SCAN,0":                        time.Second,
		"RUNAT a RANDOMKEY":                     time.Second,
		"RUNAT a DBSIZE":                        time.Second,
		"RUN PUT,a,1 FLUSHALL":                  time.Second,
		"RUNAT a ?FLUSHALL ?DBSIZE FLUSHALL":    time.Second,
		"MULTI ; PUT a 1 ; RUN FLUSHALL ; EXEC": time.Second,
		"RUN ROAM FLUSHALL":                     0,
		"RUNAT a ROAM KEYS,*":                   0,
		"MULTI ; ROAM ; RUN FLUSHALL ; EXEC":    0,
	} {
		inABubble(t, script, func(t *testing.T, n *nester) {
			n.handOver("moving")
			c, start, reply := n.client(), time.Now(), ""
			for request := range strings.SplitSeq(script, ";") {
				reply = c.Do(strings.Fields(request)...)
			}
			if !strings.Contains(reply, "-TRYAGAIN") || n.Keyspace.Flushes() != 0 || time.Since(start) != wait {
				t.Errorf("got %q and %d flushes after %v", reply, n.Keyspace.Flushes(), time.Since(start))
			}
		})
	}
}

func TestAScriptMeetsAHandover(t *testing.T) {
	for _, script := range []string{"RUNAT a FLUSHALL", "RUN FLUSHALL"} {
		inABubble(t, script+" waits for a short one", func(t *testing.T, n *nester) {
			n.handOver("moving")
			reply := park(t, n.client(), script)
			synctest.Wait()
			n.expect(n.client().Do("PUT", "b", "1"), "+OK", 0)
			n.serveAllBut("moving")
			n.expect(reply(), "+OK", 1)
		})
	}
	for _, late := range []struct {
		name, script, reply string
		flushes             uint64
	}{
		{"of another slot", "RUNAT a HOLD FLUSHALL", "-TRYAGAIN", 0},
		{"of its own slot", "RUNAT moving HOLD FLUSHALL", "-TRYAGAIN", 0},
		{"that waits for all its slots", "RUNAT a DBSIZE HOLD FLUSHALL", "+OK", 1},
		{"that waits for its first command", "RUN DBSIZE HOLD FLUSHALL", "+OK", 1},
	} {
		inABubble(t, "a later one "+late.name, func(t *testing.T, n *nester) {
			reply := park(t, n.client(), late.script)
			<-n.held
			n.handOver("moving")
			close(n.release)
			n.expect(reply(), late.reply, late.flushes)
		})
	}
}
