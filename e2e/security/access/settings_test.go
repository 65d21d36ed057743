package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func restart(t *testing.T, s *proc.Server) {
	t.Helper()
	if err := s.Restart(); err != nil {
		t.Fatal(err)
	}
}

func TestACLFile(t *testing.T) {
	dir := t.TempDir()
	path := write(t, filepath.Join(dir, "users.acl"), "\ufeffuser stays on >a ~* +get\r\n\r\nuser goes on >b +ping\r\n")
	s := proc.Run(t, proc.Options{Dir: dir, Args: []string{"--aclfile", "users.acl", "--requirepass", "secret"}})
	admin, stays, goes := logIn(t, s, "secret"), logIn(t, s, "stays a"), logIn(t, s, "goes b")

	write(t, path, "user stays on >a\nuser other +nope\n")
	expect(t, admin, "ACL LOAD", "-ERR "+path+":2: Error in applying operation '+nope'")
	expect(t, stays, "GET k", "$nil")

	write(t, path, "user stays on >a\n")
	expect(t, admin, "ACL LOAD", "+OK")
	expect(t, stays, "GET k", "-NOPERM")
	expectClosed(t, goes)
	expect(t, s.Connect(t), "PING", "-NOAUTH")

	expect(t, admin, "ACL SETUSER new on >c (+get %R~k)", "+OK")
	expect(t, admin, "ACL SAVE", "+OK")
	restart(t, s)
	expect(t, logIn(t, s, "new c"), "GET k", "$nil")
}

func TestRenamedCommandsKeepTheirNamesInTheLog(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "redis.conf"),
		"rename-command SET put\nrename-command CONFIG tune\nrename-command INCR set\nuser u on nopass ~* +set\n")
	s := proc.Run(t, proc.Options{ConfigFile: file, Args: []string{"--rename-command", "DEL", ""}})
	conn := s.Connect(t)
	expect(t, conn, "DEL a", "-ERR unknown command")
	expect(t, conn, "CONFIG GET port", "-ERR unknown command")
	expect(t, conn, "TUNE GET port", `*["port"`)
	expect(t, conn, "TUNE HELP", "*[+CONFIG")
	expect(t, logIn(t, s, "u x"), "PUT a 1", "+OK")
	expect(t, conn, "SET a", ":2")
	expect(t, conn, "PUT b 1", "+OK")
	expect(t, conn, "EXPIRE b -1", ":1")
	restart(t, s)
	expect(t, s.Connect(t), "MGET a b", `*["2" $nil]`)
	s.ConfigFile, s.Args = "", nil
	restart(t, s)
	expect(t, s.Connect(t), "MGET a b", `*["2" $nil]`)
}

func TestBadSettingsStopTheStart(t *testing.T) {
	for content, want := range map[string]string{
		"\nuser a on >hunter2 +nope":                  "line 2: Error in applying operation '+nope'",
		"user a on >my hunter2":                       "line 1: Error in word 3 after the name",
		"user a\nuser a":                              "line 2: Duplicate user 'a'",
		"aclfile users.acl\nuser a":                   "line 2: user cannot be used with aclfile",
		"aclfile missing.acl":                         "missing.acl: no such file",
		"rename-command NOPE x":                       `line 1: rename-command: there is no command "NOPE"`,
		"rename-command GET set":                      "line 1: rename-command: the new name of GET is taken",
		"rename-command GET":                          "line 1: rename-command takes two names",
		"requirepass hunter2\nuser default on nopass": "would leave the server open",
	} {
		s := proc.Prepare(t, proc.Options{ConfigFile: write(t, filepath.Join(t.TempDir(), "redis.conf"), content)})
		if err := s.Restart(); err == nil || !strings.Contains(s.Log(), want) || strings.Contains(s.Log(), "hunter2") {
			t.Errorf("%q: %v, and the log says %s", content, err, s.Log())
		}
	}
}

func TestRewriteKeepsARuleWhole(t *testing.T) {
	s := proc.Run(t, proc.Options{ConfigFile: write(t, filepath.Join(t.TempDir(), "redis.conf"), "")})
	s.Must(t, "ACL", "SETUSER", "u", "on", "nopass", "+get", "~a\u00a0allkeys", `~"b'`, "(+set ~c)")
	before := s.Must(t, "ACL", "LIST").String()
	s.Must(t, "CONFIG", "REWRITE")
	restart(t, s)
	expect(t, s.Connect(t), "ACL LIST", before)
}
