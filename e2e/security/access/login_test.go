package access

import (
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

func expectClosed(t *testing.T, conn *wire.Conn) {
	t.Helper()
	proc.Eventually(t, "the connection is closed", func() error {
		if reply, err := conn.Do("PING"); err == nil {
			return wire.ServerError(reply.String())
		}
		return nil
	})
}

func TestRequirePass(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	early := s.Connect(t)
	expect(t, early, `CONFIG SET requirepass "open sesame"`, "+OK")
	expect(t, early, "PING", "+PONG")

	conn := s.Connect(t)
	expect(t, conn, "NOSUCH", "-NOAUTH")
	expect(t, conn, "HELLO 3", "-NOAUTH HELLO")
	expect(t, conn, "HELLO 3 AUTH default wrong SETNAME a", "-WRONGPASS")
	expect(t, conn, `HELLO 3 AUTH default "open sesame"`, "%[")
	expect(t, conn, "CLIENT GETNAME", "_")
	expect(t, conn, "AUTH wrong", "-WRONGPASS")
	expect(t, conn, "PING", "+PONG")
	expect(t, conn, "RESET", "+RESET")
	expect(t, conn, "PING", "-NOAUTH")
	expect(t, early, `CONFIG SET requirepass ""`, "+OK")
	expect(t, conn, "PING", "+PONG")
}

func TestRequestsAreSmallBeforeLoggingIn(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{"--requirepass", "secret"}})
	for raw, want := range map[string]string{"*11\r\n": "unauthenticated multibulk length", "*1\r\n$16385\r\n": "unauthenticated bulk length"} {
		conn := s.Connect(t)
		_ = conn.SendRaw([]byte(raw)) // a failure shows below
		if reply, err := conn.Receive(); !strings.Contains(reply.Text, want) {
			t.Errorf("%q: %s, %v", raw, reply, err)
		}
		expectClosed(t, conn)
	}
	replies, err := s.Connect(t).Pipeline([][]string{{"AUTH", "secret"}, {"SET", "a", strings.Repeat("x", 4<<20)}, strings.Fields("DEL a b c d e f g h i j k")})
	if err != nil || replies[2].String() != ":1" {
		t.Errorf("large requests behind AUTH: %v, %v", replies, err)
	}

	deaf, flood := s.Connect(t), []byte(strings.Repeat("PING\r\n", 100_000))
	proc.Eventually(t, "a guest that never reads is cut off", func() error {
		if deaf.SendRaw(flood) == nil {
			return wire.ServerError("still open")
		}
		return nil
	})
}

func TestPasswordsAreNotRepeated(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{"--requirepass", "hunter2", "--loglevel", "debug", "--user", "u on >hunter2"}})
	admin, limited := logIn(t, s, "hunter2"), logIn(t, s, "u hunter2")
	var seen strings.Builder
	for _, line := range []string{
		"AUTH hunter2x", "AUTH u hunter2x", "HELLO 2 AUTH u hunter2x", "ACL SETUSER u <hunter2x", "ACL SETUSER u #hunter2",
		"CONFIG SET requirepass hunter2 maxclients 0", "ACL LOG 100", "ACL LIST", "CLIENT LIST", "INFO ALL",
	} {
		for _, conn := range []*wire.Conn{limited, admin} {
			reply, err := conn.Do(strings.Fields(line)...)
			if err != nil {
				t.Fatal(err)
			}
			seen.WriteString(reply.String())
		}
	}
	if all := seen.String() + s.LatestLog(); strings.Contains(all, "hunter2") || !strings.Contains(all, "user=u ") {
		t.Error(all)
	}
}

func awaitKey(t *testing.T, conn *wire.Conn, key, want string) {
	t.Helper()
	proc.Eventually(t, key+" is "+want, func() error {
		reply, err := conn.Call("GET", key)
		if err == nil && reply.Text != want {
			err = wire.ServerError(reply.String())
		}
		return err
	})
}

func TestReplicasAndMigrateLogIn(t *testing.T) {
	master := proc.Run(t, proc.Options{Args: []string{
		"--requirepass", "secret", "--repl-diskless-sync-delay", "0",
		"--user", "copier on >copy +psync +replconf +ping", "--user", "mover on >move ~* +restore +select",
	}})
	admin := logIn(t, master, "secret")
	_, port, _ := strings.Cut(master.Addr(), ":")
	follow := func(args ...string) *proc.Server {
		return proc.Run(t, proc.Options{Args: append(args, "--replicaof", master.Host, port, "--user", "default off", "--user", "reader on >read ~* +get")})
	}
	replicas := []*proc.Server{follow("--masterauth", "secret"), follow("--masteruser", "copier", "--masterauth", "copy")}

	source := proc.Run(t, proc.Options{}).Connect(t)
	migrate := "MIGRATE " + master.Host + " " + port + " "
	expect(t, source, "MSET a 1 b 2", "+OK")
	expect(t, source, migrate+"a 0 5000", "-ERR Target instance replied with error: NOAUTH")
	expect(t, source, migrate+"a 0 5000 AUTH wrong", "-ERR Target instance replied with error: WRONGPASS")
	expect(t, source, migrate+"a 0 5000 AUTH secret", "+OK")
	expect(t, source, migrate+"b 0 5000 AUTH2 mover move", "+OK")
	expect(t, admin, "MGET a b", `*["1" "2"]`)
	for _, login := range []string{"AUTH secret", "AUTH2 mover move"} { // in pieces, and whole
		expect(t, source, "SETRANGE large 2000000 x", ":2000001")
		expect(t, source, migrate+"large 0 5000 "+login, "+OK")
		expect(t, admin, "DEL large", ":1")
	}
	for _, replica := range replicas {
		awaitKey(t, logIn(t, replica, "reader read"), "b", "2")
	}
}
