package engine_test

import (
	"bytes"
	"net/netip"
	"testing"

	"shoal/internal/commands/connectioncmd"
	"shoal/internal/commands/stringcmd"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/resp"
)

// asUser returns a function that runs GET for a user with those rules.
func asUser(tb testing.TB, rules ...string) func() {
	tb.Helper()
	e := enginetest.NewEngine(tb, stringcmd.Commands()...)
	if err := e.Users.Set("u", rules...); err != nil {
		tb.Fatal(err)
	}
	client, worker := e.Connect(netip.AddrPort{}, netip.AddrPort{}, func() {}), e.NewWorker()
	client.ActAs(e.Users.Get("u"))
	batch := []engine.Request{{Args: bytes.Fields([]byte("GET key:1"))}}
	worker.Begin()
	worker.Prepare(batch)
	var reply resp.Writer
	return func() {
		reply.Rewind(0)
		if worker.Run(client, &batch[0], &reply); reply.Buf[0] != '$' {
			tb.Fatalf("%q", reply.Buf)
		}
	}
}

var withPatterns = []string{"~session:*", "%R~shared:*", "~key:*", "+@all", "-@admin"}

func TestChecksAllocateNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, asUser(t, withPatterns...)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkPermit(b *testing.B) {
	for name, rules := range map[string][]string{"unrestricted": {"~*", "&*", "+@all"}, "patterns": withPatterns} {
		b.Run(name, func(b *testing.B) {
			for get := asUser(b, rules...); b.Loop(); {
				get()
			}
		})
	}
}

func TestRedactLeavesTheRequest(t *testing.T) {
	table := enginetest.NewEngine(t, connectioncmd.Family{}.Commands()...).Table()
	for line, want := range map[string]string{
		"AUTH u p":         "AUTH (redacted) (redacted)",
		"HELLO 3 AUTH u p": "HELLO 3 (redacted) (redacted) (redacted)",
		"ECHO p":           "ECHO p",
	} {
		args := bytes.Fields([]byte(line))
		spec, _ := table.Find(args)
		if got := bytes.Join(spec.Redact(args), []byte(" ")); string(got) != want || string(bytes.Join(args, []byte(" "))) != line {
			t.Errorf("%s is shown as %s, and became %s", line, got, args)
		}
	}
}
