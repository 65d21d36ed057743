package access

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// canary is in every secret of these tests.
const canary = "hunter2"

func expectHidden(t *testing.T, outlet, text string) {
	t.Helper()
	if at := strings.Index(text, canary); at >= 0 {
		t.Errorf("%s shows a secret: %q", outlet, text[max(0, at-120):at+len(canary)])
	}
}

func TestNoOutletShowsASecret(t *testing.T) {
	s := proc.Prepare(t, proc.Options{Args: strings.Fields("--loglevel debug --slowlog-log-slower-than 0 --http-pprof yes --cluster-enabled yes " +
		"--requirepass hunter2 --masterauth=hunter2 --cluster-secret hunter2-a --cluster-secret-previous hunter2-b " +
		"--tls-key-file-pass hunter2 --tls-client-key-file-pass hunter2 --user app on >hunter2-c --maxclients 100")})
	s.EnableHTTP()
	restart(t, s)
	conn, monitor := logIn(t, s, canary), logIn(t, s, canary)
	expect(t, conn, "CONFIG GET maxclients", `*["maxclients" "100"]`)
	expect(t, monitor, "MONITOR", "+OK")
	for _, request := range []string{
		"AUTH hunter2", "AUTH app hunter2-wrong", "AUTH hunter2-c app", "AUTH hunter2 x", "AUTH a b hunter2", `"AUTH hunter2"`,
		"HELLO 2 AUTH default hunter2", "HELO 2 AUTH default hunter2", "ACL SETUSER u >hunter2", "ACL SETUSER u <hunter2-wrong",
		`ACL "SETUSER u >hunter2"`, "ACLL SETUSER u >hunter2", "ACL DRYRUN default AUTH hunter2",
		"CONFIG SET masterauth hunter2", "CONFIG SET cluster-secret hunter2-a", "CONFIG SET requirepass=hunter2 x", "CONFIG SET requirpas hunter2",
		"CONFIG SET masterauth my hunter2 x", `CONFIG "SET requirepass hunter2"`, "CONFG SET requirepass hunter2",
		"COMMAND GETKEYS MIGRATE h 1 k 0 1 AUTH hunter2",
		fmt.Sprintf("MIGRATE %s %d k 0 1 AUTH2 u hunter2", s.Host, s.Port),
		"CONFIG GET *", "CONFIG GET *secret* *pass* *auth", "ACL LOG", "ACL LIST", "INFO everything", "CLIENT LIST", "CLUSTER TOPOLOGY", "SLOWLOG GET -1", "ECHO end",
	} {
		args, _ := wire.Split(request)
		reply, err := conn.Do(args...)
		if err != nil {
			t.Fatal(err)
		}
		expectHidden(t, "the reply to "+request, reply.String())
	}
	for line := (wire.Reply{}); !strings.HasSuffix(line.Text, `"end"`); {
		var err error
		if line, err = monitor.Receive(); err != nil {
			t.Fatal(err)
		}
		expectHidden(t, "MONITOR", line.Text)
	}
	for _, path := range []string{"/metrics", "/debug/pprof/cmdline", "/debug/pprof/goroutine?debug=2", "/debug/pprof/heap?debug=1"} {
		response, err := http.Get("http://default:" + canary + "@" + s.HTTPAddr() + path) //nolint:noctx // on loopback
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode == http.StatusUnauthorized {
			t.Errorf("%s refused the login", path)
		}
		expectHidden(t, path, string(body))
	}
	expectHidden(t, "the log", s.LatestLog())
	if runtime.GOOS == "linux" {
		title, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", s.PID()))
		if expectHidden(t, "ps", string(title)); !strings.Contains(string(title), "--maxclients\x00100") {
			t.Errorf("ps has lost the other settings: %q, %v", title, err)
		}
	}
}

func TestTheProgramsErrorsShowNoSecret(t *testing.T) {
	for _, line := range []string{
		"server requirepass=hunter2", "requirepass=hunter2", "cluster local requirepass=hunter2", "cluster local -- requirepass=hunter2",
		"cluster status redis://:hunter2@127.0.0.1:1", `cluster status default:"hunter2@127.0.0.1:1`, "cluster status -ahunter2",
		"cluster status --password=hunter2", "cluster import redis://u:hunter2%@127.0.0.1:1 nowhere", "proxy redis://hunter2@127.0.0.1:1",
	} {
		cmd := exec.CommandContext(t.Context(), proc.ShoalPath(t), strings.Fields(line)...)
		cmd.Dir = t.TempDir()
		out, err := cmd.CombinedOutput()
		if expectHidden(t, line, string(out)); err == nil {
			t.Errorf("%s succeeded", line)
		}
	}
}

// Redis and Valkey repeat the arguments of a command that they do not know.
func TestAPeerThatRepeatsThePasswordDoesNotGetItLogged(t *testing.T) {
	peer := proc.Run(t, proc.Options{Program: proc.Valkey, ConfigFile: write(t, filepath.Join(t.TempDir(), "valkey.conf"), `rename-command AUTH ""`)})
	s := proc.Run(t, proc.Options{Args: []string{"--masterauth", canary}})
	s.Must(t, "SET", "k", "v")
	reply, _ := s.Do("MIGRATE", peer.Host, strconv.Itoa(peer.Port), "k", "0", "30000", "AUTH", canary)
	if expectHidden(t, "MIGRATE", reply.Text); !strings.Contains(reply.Text, "unknown command 'AUTH'") {
		t.Errorf("MIGRATE gave %s", reply)
	}
	s.Must(t, "REPLICAOF", peer.Host, strconv.Itoa(peer.Port))
	proc.Eventually(t, "the refusal is logged", func() error {
		if log := s.LatestLog(); !strings.Contains(log, "check masterauth") {
			return wire.ServerError(log)
		}
		return nil
	})
	expectHidden(t, "the log", s.LatestLog())
}

func TestAnACLFileThatLostItsLinesOpensNothing(t *testing.T) {
	dir := t.TempDir()
	path := write(t, filepath.Join(dir, "real.acl"), "user default on >a ~* &* +@all\n")
	if err := os.Symlink(path, filepath.Join(dir, "users.acl")); err != nil {
		t.Fatal(err)
	}
	s := proc.Run(t, proc.Options{Dir: dir, Args: []string{"--aclfile", "users.acl"}})
	admin := logIn(t, s, "a")
	for content, want := range map[string]string{"": "no line defines the default user", "user app on >b": "no line defines the default user", "user default on > +@all": ""} {
		write(t, path, content)
		expect(t, admin, "ACL LOAD", "-ERR "+want)
		expect(t, s.Connect(t), "PING", "-NOAUTH")
	}
	expect(t, admin, "ACL SAVE", "+OK")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || info.Size() < 64 {
		t.Errorf("ACL SAVE has left the linked file as %+v, %v", info, err)
	}

	write(t, path, "user default on nopass ~* &* +@all")
	expect(t, admin, "CONFIG SET requirepass b", "+OK")
	expect(t, admin, "ACL LOAD", "-ERR requirepass is set")
	expect(t, admin, `CONFIG SET requirepass ""`, "+OK")
	expect(t, admin, "ACL LOAD", "+OK")

	write(t, path, "")
	if restart(t, s); !strings.Contains(s.LatestLog(), "may do anything without a password") {
		t.Errorf("the log says %s", s.LatestLog())
	}
}
