package connections_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

func TestClientsCannotTakeEveryDescriptor(t *testing.T) {
	const files = 120
	server := proc.Run(t, proc.Options{Wrapper: []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, files), "sh"}})
	first := server.Connect(t)
	var crowd []*wire.Conn
	for range 2 * files {
		crowd = append(crowd, server.Connect(t))
	}
	if reply, _ := crowd[len(crowd)-1].Do("PING"); !strings.Contains(reply.Text, "max number of clients") {
		t.Errorf("the last client got %v", reply)
	}
	for _, line := range []string{"SET a 1", "SAVE"} {
		call(t, first, line)
	}
	if reply, _ := first.Do("CONFIG", "SET", "maxclients", "1000"); !strings.Contains(reply.Text, "try with 80") {
		t.Errorf("raising maxclients gave %v", reply)
	}
	for _, conn := range crowd {
		_ = conn.Close()
	}
	proc.Eventually(t, "room for a client", func() error {
		_, err := server.Call("GET", "a")
		return err
	})
}

func TestRewrittenSettingsAndUsersOutlastARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "redis.conf")
	if err := os.WriteFile(path, []byte("timeout 100\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := proc.Run(t, proc.Options{ConfigFile: path})
	server.Must(t, "CONFIG", "SET", "timeout", "200")
	server.Must(t, "ACL", "SETUSER", "app", "on", ">hunter2", `~it's"*`, "+get", "(~other:* +set)")
	users := server.Must(t, "ACL", "LIST").String()
	for range 2 {
		server.Must(t, "CONFIG", "REWRITE")
		server.Kill()
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	if got := server.Must(t, "CONFIG", "GET", "timeout").Strings(); got[1] != "200" {
		t.Errorf("timeout is %s", got[1])
	}
	if got := server.Must(t, "ACL", "LIST").String(); got != users {
		t.Errorf("got  %s\nwant %s", got, users)
	}
}
