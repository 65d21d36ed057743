package connections_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// agree runs one scenario on Shoal and on Valkey, and compares what it notes.
func agree(t *testing.T, scenario func(program proc.Program, note func(what, got string))) {
	t.Helper()
	want := map[string]string{}
	scenario(proc.Valkey, func(what, got string) { want[what] = got })
	scenario(proc.Shoal, func(what, got string) {
		if got != want[what] {
			t.Errorf("%s\n shoal: %s\nvalkey: %s", what, got, want[what])
		}
	})
}

func prepared(t *testing.T, server *proc.Server, lines ...string) *wire.Conn {
	t.Helper()
	conn := server.Connect(t)
	for _, line := range lines {
		call(t, conn, line)
	}
	return conn
}

// try is call for a request that may be refused.
func try(t *testing.T, conn *wire.Conn, line string) wire.Reply {
	t.Helper()
	reply, err := conn.Do(strings.Fields(line)...)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestFiltersChooseTheClientsThatValkeysDo(t *testing.T) {
	names := regexp.MustCompile(` name=\w+`)
	agree(t, func(program proc.Program, note func(what, got string)) {
		server := proc.Run(t, proc.Options{Program: program})
		self := prepared(t, server, "CLIENT SETNAME self", "ACL SETUSER app on >pw +@all")
		a := prepared(t, server, "CLIENT SETNAME a", "SELECT 2", "CLIENT CAPA other REDIRECT", "CLIENT SETINFO LIB-NAME lib", "CLIENT NO-TOUCH ON")
		b := prepared(t, server, "AUTH app pw", "CLIENT SETNAME b", "CLIENT SETINFO LIB-VER 1", "CLIENT NO-TOUCH ON", "CLIENT NO-EVICT ON")
		prepared(t, server, "CLIENT SETNAME c", "SUBSCRIBE news")
		spelled := strings.NewReplacer("$a", call(t, a, "CLIENT ID").Text, "$b", call(t, b, "CLIENT ID").Text, "$host", server.Host, "$server", server.Addr(),
			"$from", strings.TrimPrefix(strings.Fields(call(t, b, "CLIENT INFO").Text)[1], "addr="))
		for filters := range strings.SplitSeq(`ID $a $b,ID $a ID $b,NOT-ID $a $b TYPE normal,ID 0,ID x,ID $a x,ID,TYPE pubsub,NOT-TYPE normal,TYPE pubsub TYPE normal,`+
			`TYPE x,USER app,NOT-USER app,USER x,ADDR $from,NOT-ADDR $from,LADDR $server,NOT-LADDR $server,IP $host,NOT-IP $host,IP 127.0.0,NAME a,not-name a,`+
			`FLAGS T,FLAGS eT,FLAGS N,NOT-FLAGS eT,FLAGS z,CAPA r,NOT-CAPA r,CAPA x,LIB-NAME lib,NOT-LIB-NAME lib,LIB-VER 1,NOT-LIB-VER 1,DB 2,NOT-DB 2,`+
			`DB 16,NOT-DB x,MAXAGE 1000,MAXAGE 0,IDLE 1000,IDLE x,NOT-IDLE 1,SKIPME yes,SKIPME no,SKIPME x,NAME a DB 0`, ",") {
			reply := try(t, self, "CLIENT LIST "+spelled.Replace(filters))
			if reply.Err() == nil {
				reply.Text = strings.Join(names.FindAllString(reply.Text, -1), "")
			}
			note(filters, reply.Text)
		}
		note("KILL", call(t, self, "CLIENT KILL FLAGS T NOT-DB 2").String())
		expectClosed(t, b)
	})
}

func TestAKilledClientIsGoneAtOnce(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	id := call(t, server.Connect(t), "CLIENT ID").Text
	replies, err := server.Connect(t).Pipeline([][]string{{"CLIENT", "KILL", "ID", id}, {"CLIENT", "LIST", "ID", id}, {"CLIENT", "KILL", "ID", id}})
	if err != nil || replies[0].Text != "1" || replies[1].Text != "" || replies[2].Text != "0" {
		t.Errorf("got %v, %v", replies, err)
	}
}

func TestAClientsCountsAreValkeys(t *testing.T) {
	counts := regexp.MustCompile(` (watch|tot-net-in|tot-net-out|tot-cmds)=\d+`)
	agree(t, func(program proc.Program, note func(what, got string)) {
		server := proc.Run(t, proc.Options{Program: program})
		prepared(t, server, "CLIENT SETNAME a", "SET k value", "GET k", "WATCH k j k")
		note("counts", strings.Join(counts.FindAllString(server.Must(t, "CLIENT", "LIST", "NAME", "a").Text, -1), ""))
	})
}

func TestAReplicaRedirectsTheClientsThatAsk(t *testing.T) {
	agree(t, func(program proc.Program, note func(what, got string)) {
		master := proc.Run(t, proc.Options{Program: program, Args: []string{"--repl-diskless-sync-delay", "0"}})
		replica := proc.Run(t, proc.Options{Program: program, Args: []string{"--replicaof", master.Host, strconv.Itoa(master.Port)}})
		replica.AwaitInfo(t, "master_link_status", "up")
		client := replica.Connect(t)
		for i, line := range strings.Split("GET a,CLIENT CAPA redirect,GET a,SET a 1,PING,DBSIZE,MULTI,GET a,EXEC,READONLY,GET a,SET a 1,RESET,GET a", ",") {
			note(strconv.Itoa(i)+": "+line, strings.ReplaceAll(try(t, client, line).String(), master.Addr(), "master"))
		}
	})
}

func TestLargeRequestsAndRepliesAreLogged(t *testing.T) {
	agree(t, func(program proc.Program, note func(what, got string)) {
		server := proc.Run(t, proc.Options{Program: program})
		conn := prepared(t, server, "CLIENT SETNAME app", "SET small 1", "SET large "+strings.Repeat("x", 1<<20), "GET small", "GET large", "STRLEN large",
			"CONFIG SET commandlog-request-larger-than 100 commandlog-large-request-max-len 2", "ECHO "+strings.Repeat("y", 90), "ECHO "+strings.Repeat("z", 90))
		note("small threshold", strconv.Itoa(len(call(t, conn, "COMMANDLOG GET -1 large-request").Elems)))
		prepared(t, server, "CONFIG SET commandlog-request-larger-than 1048576", "CLIENT SETNAME loader", "SET other "+strings.Repeat("x", 1<<20))
		for _, log := range []string{"large-request", "LARGE-REPLY"} {
			entries := call(t, conn, "COMMANDLOG GET 1 "+log).Elems
			if len(entries) != 1 {
				t.Fatalf("%s has %v in %s", program, entries, log)
			}
			entry := entries[0].Elems
			note(log, entry[2].String()+entry[3].String()+entry[5].String())
		}
		for _, line := range []string{"LEN large-reply", "RESET large-reply", "GET 5 large-reply", "LEN large-request", "LEN x", "GET -2 slow"} {
			note(line, try(t, conn, "COMMANDLOG "+line).String())
		}
	})
}
