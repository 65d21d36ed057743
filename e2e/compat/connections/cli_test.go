package connections_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

// runUntil runs a client until it has printed want, and returns all that it has.
func runUntil(t *testing.T, cmd *exec.Cmd, want string) string {
	t.Helper()
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if cmd.Stderr = cmd.Stdout; cmd.Start() != nil {
		t.Fatalf("%v does not start", cmd)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	var printed []byte
	for chunk := make([]byte, 4096); !bytes.Contains(printed, []byte(want)); {
		n, err := out.Read(chunk)
		if printed = append(printed, chunk[:n]...); err != nil {
			t.Fatalf("%v printed no %q:\n%s", cmd, want, printed)
		}
	}
	return string(printed)
}

func TestTheModesOfTheStockClients(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	server.Must(t, "SET", "the-key", "1")
	server.Must(t, "FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() return 1 end)")
	server.Must(t, "CONFIG", "SET", "rdbcompression", "no", "repl-ping-replica-period", "1")
	for _, cli := range []string{"valkey-cli", "redis-cli"} {
		dir := t.TempDir()
		for line, want := range map[string]string{
			"help get": "mkey", "help xinfo stream": "key [FULL [COUNT count]]", "help dbsize": "summary", "--scan": "the-key", "--pipe": "errors: 0, replies: 1",
			"--latency -i 0.01": "\n", "--functions-rdb functions.rdb": "success", "--rdb all.rdb": "success", "--replica": "resync done",
		} {
			cmd := exec.CommandContext(t.Context(), proc.Tool(t, cli), append([]string{"-h", server.Host, "-p", strconv.Itoa(server.Port)}, strings.Fields(line)...)...)
			cmd.Dir, cmd.Stdin = dir, strings.NewReader("PING\r\n")
			if printed := runUntil(t, cmd, want); strings.Contains(printed, "ERR") || strings.Contains(printed, "(null)") {
				t.Errorf("%s %s printed:\n%s", cli, line, printed)
			}
		}
		for name, whole := range map[string]bool{"functions.rdb": false, "all.rdb": true} {
			file, err := os.ReadFile(filepath.Join(dir, name))
			has := func(text string) bool { return bytes.Contains(file, []byte(text)) }
			if err != nil || !has("name=lib") || has("the-key") != whole || has("repl-id") != whole {
				t.Errorf("%s wrote %s as %q (%v)", cli, name, file, err)
			}
		}
	}
}
