// Package access tests passwords and users on real servers.
package access

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// expect runs a line, and wants a reply that starts so.
func expect(t *testing.T, conn *wire.Conn, line, want string) {
	t.Helper()
	args, err := wire.Split(line)
	if err != nil {
		t.Fatal(err)
	}
	if reply, err := conn.Do(args...); err != nil || !strings.HasPrefix(reply.String(), want) {
		t.Fatalf("%.200s: got %s (%v), want %s", line, reply, err, want)
	}
}

func logIn(t *testing.T, s *proc.Server, credentials string) *wire.Conn {
	t.Helper()
	conn := s.Connect(t)
	expect(t, conn, "AUTH "+credentials, "+OK")
	return conn
}

// declared is a command or subcommand, as COMMAND describes it.
type declared struct {
	// line is a request of the right arity, whose arguments are all 1.
	line     string
	flags    []string
	hasFixed bool // key
}

func commandsOf(list wire.Reply) (all []declared) {
	for _, info := range list.Elems {
		words := strings.Split(info.Elems[0].Text, "|")
		arity, _ := strconv.Atoi(info.Elems[1].Text)
		subcommands := commandsOf(info.Elems[9])
		if all = append(all, subcommands...); len(subcommands) == 0 || arity == -1 {
			words = append(words, slices.Repeat([]string{"1"}, max(arity, -arity)-len(words))...)
			all = append(all, declared{strings.Join(words, " "), info.Elems[2].Strings(), info.Elems[3].Text != "0" && !strings.Contains(info.Elems[8].String(), "not_key")})
		}
	}
	return all
}

func TestNothingRunsWithoutPermission(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{
		"--requirepass", "secret",
		"--user", "nothing on nopass ~* &*",
		"--user", "keyless on nopass +@all",
		"--user", "fickle on nopass ~* &* +@all",
	}})
	admin := logIn(t, s, "secret")
	table, err := admin.Call("COMMAND")
	if err != nil {
		t.Fatal(err)
	}
	guest, nothing, keyless, fickle := s.Connect(t), logIn(t, s, "nothing x"), logIn(t, s, "keyless x"), logIn(t, s, "fickle x")
	var open []string
	for _, c := range commandsOf(table) {
		name, _, _ := strings.Cut(c.line, " ")
		switch {
		case slices.Contains(c.flags, "no_auth"):
			open = append(open, name)
			continue
		case name == "exec":
			expect(t, guest, c.line, "-EXECABORT Transaction discarded because of: NOAUTH")
			expect(t, nothing, c.line, "-EXECABORT Transaction discarded because of: NOPERM")
			continue
		}
		expect(t, guest, c.line, "-NOAUTH")
		expect(t, nothing, c.line, "-NOPERM User nothing")
		if c.hasFixed && !slices.Contains(c.flags, "pubsub") {
			expect(t, keyless, c.line, "-NOPERM No permissions to access a key")
		}
		if (strings.HasSuffix(name, "publish") || strings.HasSuffix(name, "subscribe")) && !strings.HasSuffix(name, "unsubscribe") {
			expect(t, keyless, c.line, "-NOPERM No permissions to access a channel")
		}
		if slices.Contains(c.flags, "no_multi") || name == "discard" {
			continue
		}
		expect(t, admin, "ACL SETUSER fickle +@all", "+OK")
		expect(t, fickle, "MULTI", "+OK")
		expect(t, fickle, c.line, "+QUEUED")
		expect(t, admin, "ACL SETUSER fickle -@all +exec", "+OK")
		expect(t, fickle, "EXEC", "*[-NOPERM")
	}
	if slices.Sort(open); !slices.Equal(open, []string{"auth", "hello", "quit", "reset"}) {
		t.Errorf("these run for anyone: %v", open)
	}
	expect(t, admin, "DBSIZE", ":0")
}

func TestScriptsRunAsTheirCaller(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{"--user", "u on nopass ~a* +@scripting +get"}})
	admin, conn := s.Connect(t), logIn(t, s, "u x")
	for _, c := range commandsOf(s.Must(t, "COMMAND")) {
		if c.line == "get 1" || strings.HasSuffix(c.line, " help") { // the help of SCRIPT and FUNCTION is in @scripting
			continue
		}
		reply, err := conn.Do(append([]string{"EVAL", "return redis.pcall(unpack(ARGV))", "0"}, strings.Fields(c.line)...)...)
		if !strings.Contains(reply.Text, "User u has no permissions to run") && !strings.Contains(reply.Text, "not allowed from script") {
			t.Fatalf("%s: %s, %v", c.line, reply, err)
		}
	}
	expect(t, conn, `EVAL "return 1" 1 b`, "-NOPERM No permissions to access a key")
	expect(t, conn, `EVAL "return redis.call('get', 'a')" 0`, "$nil")
	expect(t, conn, `EVAL "return redis.call('get', 'b')" 0`, "-ERR ACL failure in script: No permissions to access a key")
	expect(t, admin, "ACL LOG 1", `*[*["count" :1 "reason" "key" "context" "lua" "object" "b" "username" "u"`)
	expect(t, conn, `EVAL "local may = redis.acl_check_cmd return {may('get', 'a'), may('get', 'b'), may('del', 'a')}" 0`, "*[:1 $nil $nil]")
}

func TestPiecesAreChecked(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{"--user", "u on nopass ~own* %W~drop* +@all -hset"}})
	s.Must(t, "SET", "drop", "unreadable", "EX", "100")
	conn := logIn(t, s, "u x")
	expect(t, conn, "RESTORE-PIECE own drop LAST 0", "-NOPERM No permissions to access a key")
	expect(t, conn, `RESTORE-PIECE own own2 FIRST "HSET own2 a b\r\n"`, "-NOPERM User u has no permissions to run the 'hset'")
}
