// Package connections_test covers the replies about connections and the server
// that cannot be the same bytes as Valkey's.
package connections_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

func call(t *testing.T, conn *wire.Conn, line string) wire.Reply {
	t.Helper()
	reply, err := conn.Call(strings.Fields(line)...)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func expectClosed(t *testing.T, conn *wire.Conn) {
	t.Helper()
	proc.Eventually(t, "the connection to close", func() error {
		if reply, err := conn.Do("PING"); err == nil {
			return fmt.Errorf("it answers %v", reply)
		}
		return nil
	})
}

func TestHelloDescribesTheConnection(t *testing.T) {
	conn := proc.Run(t, proc.Options{}).Connect(t)
	id := call(t, conn, "CLIENT ID").Text
	want := `%["server" "redis" "version" "7.4.0" "proto" :3 "id" :` + id + ` "mode" "standalone" "role" "master" "modules" *[]]`
	if got := call(t, conn, "HELLO 3").String(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestClientListShowsOtherConnections(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	other := server.Connect(t)
	id := call(t, other, "CLIENT ID").Text
	for _, line := range []string{"HELLO 3 SETNAME worker", "CLIENT SETINFO LIB-NAME lib", "READONLY", "MULTI", "PING"} {
		call(t, other, line)
	}
	want := regexp.MustCompile(`^id=` + id + ` .* name=worker .* flags=xr .* multi=1 .* cmd=ping .* resp=3 lib-name=lib lib-ver= .* tot-cmds=6\n$`)
	proc.Eventually(t, "the line of the other client", func() error {
		if got := server.Must(t, "CLIENT", "LIST", "ID", id).Text; !want.MatchString(got) {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

func TestClientKill(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	killer, byID, byAddress := server.Connect(t), server.Connect(t), server.Connect(t)
	address := strings.TrimPrefix(strings.Fields(call(t, byAddress, "CLIENT INFO").Text)[1], "addr=")
	self := "CLIENT KILL ID " + call(t, killer, "CLIENT ID").Text
	for _, step := range []struct{ line, want string }{
		{"CLIENT KILL TYPE normal ID " + call(t, byID, "CLIENT ID").Text, ":1"},
		{"CLIENT KILL " + address, "+OK"},
		{self, ":0"},
		{self + " SKIPME no", ":1"},
	} {
		if got := call(t, killer, step.line).String(); got != step.want {
			t.Errorf("%s = %s, want %s", step.line, got, step.want)
		}
	}
	for _, conn := range []*wire.Conn{byID, byAddress, killer} {
		expectClosed(t, conn)
	}
}

func TestGoRedisParsesTheDescriptions(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), ClientName: "app"})
	defer client.Close()
	if info, err := client.ClientInfo(t.Context()).Result(); err != nil || info.Name != "app" || info.LastCmd != "client|info" {
		t.Errorf("CLIENT INFO = %+v, %v", info, err)
	}
	if table, err := client.Command(t.Context()).Result(); err != nil || table["echo"].Arity != 2 {
		t.Errorf("COMMAND = %v, %v", table["echo"], err)
	}
}

func TestInfo(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	seen := map[string]bool{}
	for line := range strings.Lines(server.Must(t, "INFO").Text) {
		name, _, _ := strings.Cut(strings.TrimSpace(line), ":")
		if seen[name] && name != "" {
			t.Errorf("%s stands twice", name)
		}
		seen[name] = true
	}
	conn := server.Connect(t)
	call(t, conn, "CONFIG RESETSTAT")
	if _, err := conn.Do("NOPE"); err != nil {
		t.Fatal(err)
	}
	proc.Eventually(t, "the error to be counted", func() error {
		if got := call(t, conn, "INFO stats").Info()["total_error_replies"]; got != "1" {
			return fmt.Errorf("total_error_replies:%s", got)
		}
		return nil
	})
	info := call(t, conn, "INFO SERVER memory cluster").Info()
	for name, want := range map[string]string{
		"redis_version": "7.4.0", "process_id": strconv.Itoa(server.PID()), "tcp_port": strconv.Itoa(server.Port),
		"maxmemory_policy": "noeviction", "cluster_enabled": "0", "connected_clients": "",
	} {
		if info[name] != want {
			t.Errorf("%s = %q, want %q", name, info[name], want)
		}
	}
}

func TestHelpListsEverySubcommand(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--cluster-enabled", "yes", "--enable-debug-command", "yes"}})
	names := server.Must(t, "COMMAND", "LIST", "FILTERBY", "PATTERN", "*|*").Strings()
	if len(names) == 0 {
		t.Fatal("there are no subcommands")
	}
	for _, name := range names {
		parent, sub, _ := strings.Cut(strings.ToUpper(name), "|")
		if help := strings.Join(server.Must(t, parent, "HELP").Strings(), "\n"); !strings.Contains(help, "\n"+sub) {
			t.Errorf("%s HELP lacks %s", parent, sub)
		}
	}
}

func TestIgnoredSettingIsReportedWhenSet(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	server.Must(t, "CONFIG", "SET", "activedefrag", "yes")
	proc.Eventually(t, "a warning", func() error {
		if log := server.Log(); !strings.Contains(log, "settings=activedefrag") {
			return fmt.Errorf("the log is %q", log)
		}
		return nil
	})
}
