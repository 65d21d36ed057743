package engine_test

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"testing"

	"shoal/internal/commands/keycmd"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// nester has the command RUN, whose arguments are commands with commas between
// their words, and RUNAT, which first declares a key. The word HOLD makes it busy
// until release is closed. The error of a command that starts with ? is ignored.
// ROAM locks all slots and uses no data, as CLUSTER COUNTKEYSINSLOT does.
type nester struct {
	*engine.Engine
	t             *testing.T
	held, release chan struct{}
}

func startNester(t *testing.T) *nester {
	t.Helper()
	n := &nester{t: t, held: make(chan struct{}, 1), release: make(chan struct{})}
	const flags = engine.Script | engine.MayWrite
	n.Engine = enginetest.NewEngine(t, append(slices.Concat(enginetest.Toys(), keycmd.Commands()),
		&engine.Spec{Name: "ROAM", Arity: 1, Flags: engine.Roaming, Run: func(c *engine.Call) error { c.Reply.OK(); return nil }},
		&engine.Spec{Name: "RUN", Arity: -2, Flags: flags, Run: func(c *engine.Call) error { return n.run(c, c.Args[1:]) }},
		&engine.Spec{Name: "RUNAT", Arity: -3, Flags: flags, Keys: engine.FirstKey(engine.RW), Run: func(c *engine.Call) error { return n.run(c, c.Args[2:]) }},
	)...)
	return n
}

func (n *nester) run(c *engine.Call, steps [][]byte) error {
	var reply resp.Writer
	for _, step := range steps {
		if string(step) == "HOLD" {
			c.SetBusy("BUSY holding")
			n.held <- struct{}{}
			<-n.release
			continue
		}
		step, optional := bytes.CutPrefix(step, []byte("?"))
		args := bytes.Split(step, []byte(","))
		spec, err := c.Commands().Find(args)
		if reply.Rewind(0); err == nil {
			err = c.CallFromScript(spec, args, &reply)
		}
		if err != nil && !optional {
			return err
		}
	}
	c.Reply.Buf = append(c.Reply.Buf, reply.Buf...)
	return nil
}

func (n *nester) client() *enginetest.Client {
	c := enginetest.NewClient(n.Engine)
	n.t.Cleanup(c.Close)
	return c
}

// serveAllBut makes the node a cluster's, which serves all slots but one key's.
func (n *nester) serveAllBut(key string) {
	routes := &admission.Routes{Endpoints: []string{"elsewhere:1"}}
	for slot := range routes.Slots {
		routes.Slots[slot].Status = admission.Served
	}
	routes.Slots[slots.Of([]byte(key))].Status = admission.Elsewhere
	n.Control.SetRoutes(routes)
}

func TestNestedCommandsRunOnTheLoopAndAreLoggedAsOne(t *testing.T) {
	n := startNester(t)

	log := n.Log.NewReader()
	if reply, task := n.client().Start("RUN", "PUT,a,1", "PUT,b,2", "READ,a,b"); task != nil || reply != "+12\r\n" {
		t.Fatalf("got %q and task %v", reply, task)
	}
	if got, want := drain(log), string(encode("MULTI", "PUT a 1", "PUT b 2", "EXEC")); got != want {
		t.Fatalf("logged %q, want %q", got, want)
	}
}

func TestInAClusterNestedCommandsKeepToOneSlot(t *testing.T) {
	n := startNester(t)
	n.serveAllBut("far")
	play(t, n.client(),
		"RUNAT {a}1 PUT,{a}2,x READ,{a}2 -> +x",
		"RUNAT a READ,b -> -ERR Script attempted to access keys that do not hash",
		"RUN READ,a READ,b -> -ERR Script attempted to access keys that do not hash",
		"RUN READ,far -> -ERR Script attempted to access a non local key",
		"RUNAT far ECHO,x -> -MOVED",
		"RUN TAKE,empty,0 -> *-1",
		"MULTI -> +OK", "RUN PUT,{a}3,y -> +QUEUED", "READ {a}3 -> +QUEUED", "EXEC -> *2\r\n+OK\r\n+y")
}

func TestABusyCommandStopsOnlyItsSlotInACluster(t *testing.T) {
	n := startNester(t)
	n.serveAllBut("far")
	long := park(t, n.client(), "RUNAT a PUT,a,1 HOLD READ,a")
	<-n.held
	play(t, n.client(), "READ a -> -BUSY", "RUN READ,a -> -BUSY", "PUT b 2 -> +OK", "RUN READ,b -> +2", "ECHO x -> $1")
	close(n.release)
	if got := long(); got != "+1\r\n" {
		t.Fatalf("the busy command gave %q", got)
	}
	play(t, n.client(), "READ a -> +1")
}

func TestABusyCommandStopsAStandaloneNode(t *testing.T) {
	n := startNester(t)
	long := park(t, n.client(), "RUN HOLD ECHO,x")
	<-n.held
	play(t, n.client(), "READ a -> -BUSY", "ECHO x -> -BUSY")
	close(n.release)
	long()
	play(t, n.client(), "RUN ECHO,x -> $1")
}

func TestNestedCommandsLockSlotsInAnyOrder(t *testing.T) {
	n := startNester(t)
	var clients sync.WaitGroup
	for _, request := range []string{"RUNAT a PUT,b,1 PUT,a,1 READ,a,b", "RUNAT b PUT,a,2 PUT,b,2 READ,a,b", "READ a b", "READ b a"} {
		c := n.client()
		clients.Go(func() {
			for range 2000 {
				if got := c.Do(strings.Fields(request)...); got != "+11\r\n" && got != "+22\r\n" && got != "+\r\n" {
					t.Errorf("%s saw %q", request, got)
					return
				}
			}
		})
	}
	clients.Wait()
}
