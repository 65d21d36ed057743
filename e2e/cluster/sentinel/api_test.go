package sentinel_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// listed waits until a sentinel's list has these addresses and flags.
func listed(t *testing.T, sentinel, list string, want ...string) {
	t.Helper()
	proc.Eventually(t, "SENTINEL "+list+" is right", func() error {
		args := []string{"SENTINEL", list, name}
		if list == "MASTERS" {
			args = args[:2]
		}
		reply, err := ask(sentinel, args...)
		var got []string
		for _, entry := range reply.Elems {
			if flags := entry.Field("flags").Text; strings.Contains(flags, "s_down") != (entry.Field("s-down-time").Text != "") {
				t.Errorf("%s has the s-down-time %q", flags, entry.Field("s-down-time").Text)
			}
			got = append(got, net.JoinHostPort(entry.Field("ip").Text, entry.Field("port").Text)+" "+entry.Field("flags").Text)
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}

func awaitEvent(t *testing.T, conn *wire.Conn, channel, want string) {
	t.Helper()
	for {
		reply, err := conn.Receive()
		rig.Check(t, err)
		if words := reply.Strings(); words[2] == channel && strings.Contains(words[3], want) {
			return
		}
	}
}

func TestTheSentinelAPI(t *testing.T) {
	g := startGroup(t, brisk...)
	old := g.master(t)
	replicas := g.without(old)
	a, b := replicas[0], replicas[1]
	conn, events := dial(t, a.sentinel), dial(t, a.sentinel)
	for line, want := range map[string]string{
		"PING": "PONG", "ROLE": name, "HELLO": "sentinel", "INFO": "redis_mode:sentinel", "INFO sentinel": "status=ok,address=" + old.Addr(),
		"CLIENT SETNAME app": "OK", "SENTINEL HELP": "CKQUORUM", "sentinel ckquorum " + name: "OK 3 usable", "SENTINEL MASTER " + name: "num-slaves",
		"SENTINEL MASTER other": "No such master", "SENTINEL FAILOVER other": "No such master", "SENTINEL GET-MASTER-ADDR-BY-NAME other": "nil",
		"SENTINEL MASTER": "wrong number", "SENTINEL MONITOR a b 1 2": "unknown subcommand", "CLIENT KILL ID 1": "unknown subcommand",
		"GET a": "unknown command", "PUBLISH +switch-master lie": "unknown command", "CONFIG GET *": "unknown command",
		"SUBSCRIBE" + strings.Repeat(" c", 65): "at most 64",
	} {
		expect(t, conn, line, want)
	}
	expect(t, old.Connect(t), "SENTINEL MASTERS", "unknown command")
	for _, line := range []string{"POST / HTTP/1.1", "Host: localhost"} {
		browser := dialTCP(t, a.sentinel)
		_, err := fmt.Fprintf(browser, "%s\r\n\r\nSENTINEL FAILOVER %s\r\nQUIT\r\n", line, name)
		rig.Check(t, err)
		if got, err := io.ReadAll(browser); string(got) != "-ERR This port does not speak HTTP\r\n" {
			t.Errorf("the body after %q got %q (%v)", line, got, err)
		}
	}
	listed(t, a.sentinel, "MASTERS", old.Addr()+" master")
	listed(t, a.sentinel, "REPLICAS", a.Addr()+" slave", b.Addr()+" slave")
	listed(t, a.sentinel, "SENTINELS", old.sentinel+" sentinel", b.sentinel+" sentinel")

	b.Must(t, "CONFIG", "SET", "sentinel-announce-port", "26379")
	listed(t, a.sentinel, "SENTINELS", old.sentinel+" sentinel", b.Host+":26379 sentinel")

	expect(t, events, "PSUBSCRIBE *", "psubscribe")
	old.Must(t, "PUBLISH", "+switch-master", "a client of the data port cannot say this")
	old.Kill()
	master := replicas.master(t)
	want := fmt.Sprintf("%s %s %d %s %d", name, old.Host, old.Port, master.Host, master.Port)
	reply, err := events.Receive()
	for err == nil && reply.Elems[2].Text != "+switch-master" { // After a slow election, the death is told of first.
		reply, err = events.Receive()
	}
	if err != nil || !slices.Equal(reply.Strings(), []string{"pmessage", "*", "+switch-master", want}) {
		t.Errorf("got %v, %v, want %s", reply, err, want)
	}
	listed(t, a.sentinel, "SLAVES", old.Addr()+" s_down,slave", replicas.without(master)[0].Addr()+" slave")
	rig.Check(t, old.Restart())
	awaitEvent(t, events, "-sdown", "slave "+old.Addr()+" "+old.Host+" "+strconv.Itoa(old.Port)+" @ "+name)

	for _, m := range g.without(a) {
		m.Kill()
	}
	proc.Eventually(t, "the last node knows that it is alone", func() error {
		if reply, _ := conn.Do("SENTINEL", "CKQUORUM", name); !strings.HasPrefix(reply.Text, "NOQUORUM") {
			return fmt.Errorf("got %v", reply)
		}
		if reply, _ := conn.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name); !strings.HasPrefix(reply.Text, "IDONTKNOW") {
			return fmt.Errorf("got %v", reply)
		}
		return nil
	})
}

func TestTheSentinelPortAnswersBesideAnEndlessScript(t *testing.T) {
	t.Parallel()
	m := startMember(t, "--busy-reply-threshold", "10")
	m.Must(t, "CLUSTER", "SET-SENTINEL-NAME", name)
	m.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	conn := dial(t, m.sentinel)
	expect(t, conn, "SENTINEL FAILOVER "+name, "NOGOODSLAVE")
	rig.Check(t, m.Connect(t).Send("EVAL", "while true do end", "0"))
	proc.Eventually(t, "the node is busy", func() error {
		if reply, _ := m.Do("GET", "a"); !strings.HasPrefix(reply.Text, "BUSY") {
			return fmt.Errorf("got %v", reply)
		}
		return nil
	})
	expect(t, conn, "SENTINEL GET-MASTER-ADDR-BY-NAME "+name, strconv.Itoa(m.Port))
}
