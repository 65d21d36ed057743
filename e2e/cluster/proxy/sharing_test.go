package proxy_test

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// crowd has clients of both protocols share links and hot keys, while others leave with requests under way.
func crowd(t *testing.T, proxy *proc.Server) {
	proxy.Must(t, "HSET", "hot", "f", "v")
	var clients errgroup.Group
	for id := range 12 {
		protocol, hash := strconv.Itoa(2+id%2), []string{`*["f" "v"]`, `%["f" "v"]`}[id%2]
		clients.Go(func() error {
			for round := range 15 {
				commands, want := [][]string{{"HELLO", protocol}}, []string{""}
				add := func(line, reply string) { commands, want = append(commands, strings.Fields(line)), append(want, reply) }
				for i := range 10 {
					v := fmt.Sprint(id, ":", round, ":", i)
					add("HGETALL hot", hash)
					add("MSET x"+v+" "+v+" y"+v+" y", "+OK")
					add("MULTI", "+OK")
					add("GET x"+v, "+QUEUED")
					add("EXEC", fmt.Sprintf("*[%q]", v))
					add("MGET y"+v+" x"+v, fmt.Sprintf(`*["y" %q]`, v))
				}
				if err := converse(proxy, commands, want, (id+round)%3 == 0); err != nil {
					return err
				}
			}
			return nil
		})
	}
	rig.Check(t, clients.Wait())
}

// converse sends a pipeline on a new connection, and checks the replies after the first.
func converse(proxy *proc.Server, commands [][]string, want []string, leaveEarly bool) error {
	conn, err := proxy.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	var script []byte
	for _, command := range commands {
		script = wire.AppendCommand(script, command...)
	}
	if err := conn.SendRaw(script); err != nil || leaveEarly {
		return err
	}
	for i := range want {
		if got, err := conn.Receive(); err != nil {
			return err
		} else if i > 0 && got.String() != want[i] {
			return fmt.Errorf("%q got %s, want %s", commands[i], got, want[i])
		}
	}
	return nil
}

// ownErrors checks that no error from a script that has written passes for a node's refusal.
func ownErrors(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	s := connect(t, proxy)
	master, _ := c.MustShard(t, "n")
	place := fmt.Sprint(rig.Slot("n"), " ", master.Addr())
	for i, text := range []string{
		"TRYAGAIN later", "READONLY x", "MOVED 1 127.0.0.1:1", "MOVED " + place, "ASK " + place, "CLUSTERDOWN The cluster is down",
		"TRYAGAIN Multiple keys request during rehashing of slot", "SCRIPT SCRIPT x",
	} {
		s.expect(fmt.Sprintf(`EVAL "redis.call('incr', KEYS[1]) return redis.error_reply(ARGV[1])" 1 n %q`, text), "-"+text, "GET n", fmt.Sprintf(`"%d"`, i+1))
	}
	s.expect("MULTI", "+OK", `EVAL "return redis.error_reply('MINE x')" 1 n`, "+QUEUED", "EXEC", "*[-MINE x]", "EVALSHA 00 1 n", "-NOSCRIPT...")
}

// scriptsLeaveNoTrace checks that a script can neither change the connection that others share, nor put a reply on it.
func scriptsLeaveNoTrace(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	master, _ := c.MustShard(t, "a")
	for _, protocol := range []string{"2", "3"} {
		s, other := connect(t, proxy), connect(t, proxy)
		s.do("HELLO " + protocol)
		other.do("HELLO " + protocol)
		for _, script := range []string{
			"return {ok=ARGV[1]}", "return {err=ARGV[1]}", "return {big_number=ARGV[1]}", "error(ARGV[1])", "return redis.call(ARGV[1])",
			"return {verbatim_string={format=ARGV[1], string=ARGV[1]}}", "redis.setresp(3)", "redis.call('readonly')",
			"redis.call('multi')", "redis.call('hello', 3)", "redis.call('client', 'reply', 'off')", "redis.call('subscribe', 'x')",
		} {
			s.do(fmt.Sprintf(`EVAL %q 1 a "x\r\n+stray"`, script))
			other.expect("EXISTS a", ":0")
		}
	}
	if list := master.Must(t, "CLIENT", "LIST").Text; strings.Contains(list, "flags=r") {
		t.Errorf("a script made its connection read from replicas:\n%s", list)
	}
}

// everyKeyedCommand keeps the proxy's table level with the nodes'.
func everyKeyedCommand(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	s, count := connect(t, proxy), 0
	commands := c.Nodes[0].Must(t, "COMMAND").Elems
	for _, parent := range commands {
		commands = append(commands, parent.Elems[9].Elems...)
	}
	for _, command := range commands {
		name := command.Elems[0].Text
		if len(command.Elems[8].Elems) == 0 || slices.Contains([]string{"clusterscan", "migrate", "restore-asking", "restore-piece"}, name) {
			continue
		}
		arity, _ := command.Elems[1].Int()
		line := strings.ReplaceAll(name, "|", " ") + strings.Repeat(" 1", int(max(arity, -arity))-1-strings.Count(name, "|"))
		s.expect("MULTI", "+OK")
		if reply := s.do(line); strings.Contains(reply.Text, "does not work through") || strings.Contains(reply.Text, "unknown") {
			t.Errorf("%s gives %s", line, reply)
		}
		s.expect("DISCARD", "+OK")
		count++
	}
	if count < 150 {
		t.Errorf("only %d commands have keys", count)
	}
}

func TestATransactionRunsWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ setting, reason string }{
		{"--user default on nopass ~* &* +@all -multi", "-EXECABORT Transaction discarded because of: NOPERM..."},
		{"--user default on nopass ~* &* +@all -exec", "-EXECABORT Transaction discarded because of: NOPERM..."},
		{"--rename-command MULTI begin", "-EXECABORT Transaction discarded because of: unknown command..."},
		{"--rename-command EXEC commit", "-EXECABORT Transaction discarded because of: unknown command..."},
	} {
		node := proc.Run(t, proc.Options{Args: strings.Fields("--cluster-enabled yes " + test.setting)})
		node.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
		proxy := proc.Run(t, proc.Options{Seeds: []string{node.Addr()}, Args: []string{"--io-threads", "1"}})
		s, other := connect(t, proxy), connect(t, proxy)
		s.expect("MULTI", "+OK", "INCR a", "+QUEUED", "INCR a", "+QUEUED", "EXEC", test.reason)
		other.expect("INCR a", ":1")
		s.expect("WATCH a", "+OK", "MULTI", "+OK", "INCR a", "+QUEUED", "EXEC", test.reason, "BLPOP {a}none 0.001", "*nil", "INCR a", ":2")
	}
}

func awaitNewcomer(t *testing.T, proxy *proc.Server, prefix string) (s session) {
	t.Helper()
	proc.Eventually(t, "a new client's PING to get "+prefix, func() error {
		if s = connect(t, proxy); !strings.HasPrefix(s.do("PING").Text, prefix) {
			_ = s.Close()
			return io.EOF
		}
		return nil
	})
	return s
}

func TestAPasswordThatComesAndGoes(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Args: []string{"--cluster-require-full-coverage", "no"}})
	proxy := startProxy(t, c)
	node := connect(t, c.Nodes[2].Server)
	old, late := connect(t, proxy), connect(t, proxy)
	old.expect("SET a 1", "+OK")
	late.expect("PING", "+PONG")
	node.expect("CONFIG SET requirepass locked", "+OK")
	guest := awaitNewcomer(t, proxy, "NOAUTH")

	// One client's refusal is not another's, and what follows a login need not wait for its answer.
	late.expect("GET b", "-NOAUTH...")
	eager, value := connect(t, proxy), strings.Repeat("x", 4<<20)
	rig.Check(t, c.Nodes[0].Freeze())
	sent := make(chan error)
	go func() {
		sent <- eager.SendRaw(wire.AppendCommand(wire.AppendCommand(nil, "AUTH", "locked"), "APPEND", "c", value))
	}()
	for range 200 {
		old.expect("GET a", `"1"`)
	}
	rig.Check(t, c.Nodes[0].Thaw())
	rig.Check(t, <-sent)
	eager.hear("+OK")
	eager.hear(":" + strconv.Itoa(len(value)))

	node.expect(`CONFIG SET requirepass ""`, "+OK")
	awaitNewcomer(t, proxy, "PONG").expect("GET a", `"1"`)
	old.expect("GET a", `"1"`)
	guest.eventually("PING", "+PONG")
}
