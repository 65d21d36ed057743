package sentinel_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	rig.Check(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// recorder is a program that notes its arguments in the node's directory. Tests write
// it before they run in parallel: a file cannot be run while a fork holds it open.
func recorder(t *testing.T, more string) string {
	t.Helper()
	return writeFile(t, "move ip;", "#!/bin/sh\necho \"$1|$2|$3|$4|$SHOAL_REQUIREPASS\" >> roles\n"+more)
}

func awaitRun(t *testing.T, s *proc.Server, now, before, sentinel string) {
	t.Helper()
	want := fmt.Sprintf("%s|%s|%d|%s|\n", now, before, s.Port, sentinel)
	proc.Eventually(t, "the program has run with "+want, func() error {
		runs, err := os.ReadFile(filepath.Join(s.Dir, "roles"))
		if err == nil && !strings.HasSuffix(string(runs), want) {
			return fmt.Errorf("its runs are %q", runs)
		}
		return err
	})
}

func TestTheProgramFollowsAGroup(t *testing.T) {
	g := startGroup(t, "--role-change-program", recorder(t, ""))
	old := g.master(t)
	awaitRun(t, old.Server, "master", "none", name)
	heir := g.without(old)[0]
	proc.Operate(t, true, "is the master", "failover", heir.Addr())
	awaitRun(t, old.Server, "replica", "master", name)
	awaitRun(t, heir.Server, "master", "replica", name)
	expect(t, old.Connect(t), "CONFIG SET role-change-program /bin/true", "can't set protected config")
	rig.Check(t, old.Terminate())
	awaitRun(t, old.Server, "none", "replica", name)
}

func TestAHungProgramIsKilled(t *testing.T) {
	program := recorder(t, "[ $1 = master ] && sleep 600\n")
	t.Parallel()
	s := proc.Run(t, proc.Options{Args: []string{"--role-change-program", program, "--role-change-timeout", "3000"}, Env: []string{"SHOAL_REQUIREPASS=secret"}})
	awaitRun(t, s, "master", "none", "")
	conn := s.Connect(t)
	expect(t, conn, "AUTH secret", "OK")
	expect(t, conn, "REPLICAOF 127.0.0.1 "+freePort(t), "OK")
	awaitRun(t, s, "replica", "master", "")
	s.AwaitLog(t, "role-change-program failed")
}
