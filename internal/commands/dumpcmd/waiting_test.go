package dumpcmd

import (
	"strings"
	"testing"

	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/resp"
)

// nestingPut writes to a key that it does not declare, as a script may.
var nestingPut = &engine.Spec{Name: "NESTED", Arity: 2, Flags: engine.Script | engine.MayWrite, Run: func(c *engine.Call) error {
	args := [][]byte{[]byte("RESTORE"), c.Args[1], []byte("0"), []byte(hello), []byte("REPLACE")}
	return c.CallFromScript(c.Commands().Command(args[0]), args, c.Reply)
}}

// stall starts a MIGRATE of "{t}moving", and returns once the target has the key
// and holds back its answer, which it takes from the first channel.
func (s source) stall(inTransaction bool) (answer chan<- string, reply <-chan string) {
	offered, answers, replies := make(chan struct{}), make(chan string, 1), make(chan string, 1)
	s.t.Cleanup(func() { close(answers) })
	port, _ := fakeTarget(s.t, func(args []string) string {
		if args[0] == "SELECT" {
			return "+OK"
		}
		close(offered)
		return <-answers
	})
	client, request := enginetest.NewClient(s.engine), []string{"MIGRATE", "127.0.0.1", port, "{t}moving", "0", "3600000"}
	if inTransaction {
		client.Do("MULTI")
		client.Do(request...)
		request = []string{"EXEC"}
	}
	go func() { replies <- client.Do(request...) }()
	<-offered
	return answers, replies
}

func TestOnlyTheWritersOfAMovingKeyWait(t *testing.T) {
	s := newSource(t, "{t}moving")
	defer s.Close()
	answer, reply := s.stall(false)
	s.want("+OK", "RESTORE", "{t}other", "0", hello)
	s.want("$17", "DUMP", "{t}moving")
	s.want("-TRYAGAIN", "NESTED", "{t}moving")
	s.engine.Keyspace.Barrier()
	snapshot, err := s.engine.Keyspace.Snapshot(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	snapshot.Close()
	early, writer := s.Start("RESTORE", "{t}moving", "0", hello)
	if writer == nil {
		t.Fatalf("a write to the moving key did not wait: %q", early)
	}

	log := s.engine.Log.NewReader() // as a replica that attaches meanwhile
	answer <- "+OK"
	if got := <-reply; got != "+OK\r\n" {
		t.Errorf("MIGRATE gave %q", got)
	}
	if got := log.Peek(); string(got) != string(resp.AppendCommand(nil, "DEL", "{t}moving")) {
		t.Errorf("logged %q", got)
	}
	if !writer.Run() || string(writer.Reply.Buf) != "+OK\r\n" {
		t.Errorf("the writer got %q", writer.Reply.Buf)
	}
}

func TestMigrateGivesWayAndKeepsItsKeys(t *testing.T) {
	for name, disturb := range map[string]func(source){
		"handover": func(s source) { s.engine.Control.PauseWrites(); s.engine.Keyspace.Barrier() },
		"deposed":  func(s source) { s.engine.Control.SetRole(true, false); s.engine.Keyspace.Barrier() },
		"stop":     func(s source) { s.stop() },
	} {
		for _, inTransaction := range []bool{false, true} {
			s := newSource(t, "{t}moving")
			log := s.engine.Log.NewReader()
			_, reply := s.stall(inTransaction)
			disturb(s)
			if got := <-reply; !strings.Contains(got, "-IOERR") || len(log.Peek()) > 0 {
				t.Errorf("%s: MIGRATE gave %q and logged %q", name, got, log.Peek())
			}
			s.want("$17", "DUMP", "{t}moving")
		}
	}
}

// Writes are paused many times a second while a replica catches up.
func TestAPauseThatAwaitsNoWriteLetsMigrateFinish(t *testing.T) {
	s := newSource(t, "{t}moving")
	answer, reply := s.stall(false)
	s.engine.Control.PauseWrites()
	answer <- "+OK"
	if got := <-reply; got != "+OK\r\n" {
		t.Errorf("MIGRATE gave %q", got)
	}
	s.want("$-1", "DUMP", "{t}moving")
}
