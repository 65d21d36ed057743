package troubleshooting_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/observe/status"
)

// operator reads the status at one address, and does as it says.
type operator struct {
	t    *testing.T
	args []string
	// env is added to that of each command.
	env []string
}

func at(t *testing.T, address string, options ...string) operator {
	t.Helper()
	proc.Tool(t, "valkey-cli")
	return operator{t: t, args: append([]string{"status", "--json", address}, options...)}
}

// await returns the first assessment that passes a test.
func (o operator) await(what string, test func(status.Assessment) bool) (seen status.Assessment) {
	o.t.Helper()
	proc.Eventually(o.t, what, func() error {
		cmd := proc.Operator(o.t, o.args...)
		cmd.Env = append(os.Environ(), o.env...)
		out, failed := cmd.Output() // Any warning makes it fail.
		seen = status.Assessment{}
		if err := json.Unmarshal(out, &seen); err != nil {
			return errors.Join(failed, err)
		}
		if !test(seen) {
			return fmt.Errorf("the risks are %+v", seen.Risks)
		}
		return nil
	})
	return seen
}

func find(seen status.Assessment, kind string) *status.Risk {
	if i := slices.IndexFunc(seen.Risks, func(r status.Risk) bool { return r.Kind == kind }); i >= 0 {
		return &seen.Risks[i]
	}
	return nil
}

// advice waits for a finding, and returns its advice.
func (o operator) advice(kind string) string {
	o.t.Helper()
	return find(o.await("status finds "+kind, func(seen status.Assessment) bool { return find(seen, kind) != nil }), kind).Advice
}

func (o operator) awaitNo(kind string) {
	o.t.Helper()
	o.await("status no longer finds "+kind, func(seen status.Assessment) bool { return find(seen, kind) == nil })
}

// commands returns those in some advice, with pairs of a word in capitals and its value filled in.
func commands(advice string, blanks ...string) (lines []string) {
	for i, part := range strings.Split(advice, "`") {
		if i%2 == 1 {
			lines = append(lines, strings.NewReplacer(blanks...).Replace(part))
		}
	}
	return lines
}

// run gives lines to a shell, and says yes to any question.
func (o operator) run(lines ...string) {
	o.t.Helper()
	if len(lines) == 0 {
		o.t.Fatal("the advice has no command")
	}
	for _, line := range lines {
		cmd := exec.Command("sh", "-c", `shoal() { "$0" "$@"; }; `+line, proc.ShoalPath(o.t))
		cmd.Stdin, cmd.Env = strings.NewReader("yes\n"), append(os.Environ(), o.env...)
		if out, err := cmd.CombinedOutput(); err != nil || strings.HasPrefix(string(out), "ERR") {
			o.t.Fatalf("%s: %v\n%s", line, err, out)
		}
	}
}

// mend runs every command in a finding's advice, and waits until the finding has gone.
func (o operator) mend(kind string, blanks ...string) {
	o.t.Helper()
	o.run(commands(o.advice(kind), blanks...)...)
	o.awaitNo(kind)
}

// spare starts an empty node.
func spare(t *testing.T, options proc.Options) *proc.Server {
	t.Helper()
	options.Args = append(options.Args, "--cluster-enabled", "yes")
	return proc.Run(t, options)
}

func wantValue(t *testing.T, c *rig.Cluster, key, want string) {
	t.Helper()
	proc.Eventually(t, key+" is served", func() error {
		master, _, err := c.Shard(key)
		if err != nil {
			return err
		}
		reply, err := master.Call("GET", key)
		if err == nil && reply.Text != want {
			t.Fatalf("%s is %s, want %q", key, reply, want)
		}
		return err
	})
}

func TestAdviceBuildsAClusterUp(t *testing.T) {
	t.Parallel()
	// A spare replica would go to the new master by itself, unless it is told not to.
	settings := func(zone string) []string {
		return []string{"--availability-zone", zone, "--cluster-allow-replica-migration", "no"}
	}
	first := rig.Run(t, rig.Options{Masters: 1, Args: settings("a")}).Nodes[0]
	o := at(t, first.Addr())
	in := func(zone string) string {
		return spare(t, proc.Options{Args: append(settings(zone), rig.Steady...)}).Addr()
	}
	o.mend("no-replica", "NEW", in("a"))
	o.mend("one-voter", "NEW", in("a"))
	mustTool(t, "add-node", in("b"), first.Addr(), "--empty")
	o.mend("shard-in-one-zone", "NEW", in("b"))
	o.mend("idle-master")
	o.mend("no-replica", "NEW", in("c"))
	o.await("it is healthy", func(seen status.Assessment) bool { return seen.Healthy })
}

func TestAdviceForALoneNode(t *testing.T) {
	t.Parallel()
	first, second, third := spare(t, proc.Options{}), spare(t, proc.Options{}), spare(t, proc.Options{})
	for i, s := range []*proc.Server{first, third} {
		o := at(t, s.Addr())
		o.run(commands(o.advice("unowned-slots"), "OTHERS", second.Addr(), "MEMBER", first.Addr())[i])
		o.awaitNo("unowned-slots")
	}
}

func TestAdviceOnSlots(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 2})
	owner, other, slot := c.Nodes[0], c.Nodes[1], fmt.Sprint(rig.Slot("b"))
	o := at(t, other.Addr())
	owner.Must(t, "SET", "b", "kept")

	owner.Must(t, "CLUSTER", "DELSLOTS", slot)
	o.mend("unowned-slots")
	wantValue(t, c, "b", "kept")

	owner.Must(t, "SET", "{b}ballast", strings.Repeat("x", 1<<20))
	owner.Must(t, "CONFIG", "SET", "cluster-migration-rate-limit", "1000")
	owner.Must(t, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", other.ID)
	o.mend("moving")
	owner.Must(t, "CONFIG", "SET", "cluster-migration-rate-limit", "0")

	proc.Eventually(t, "the target has dropped its copy", func() error {
		_, err := other.Call("CLUSTER", "SETSLOT", slot, "IMPORTING", owner.ID)
		return err
	})
	owner.Must(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", other.ID)
	o.mend("half-moved")
	wantValue(t, c, "b", "kept")

	// Both tags lie in the first half of the slots.
	for _, tag := range []string{"f", "c"} {
		owner.Must(t, "EVAL", "for i = 1, 51000 do redis.call('SET', KEYS[1] .. i, '') end", "1", "{"+tag+"}")
	}
	o.mend("skewed-keys")
}

func TestAdviceOnSettings(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 1, Args: []string{"--appendonly", "no", "--cluster-write-ack", "async"}})
	master, replica := c.Nodes[0], c.Nodes[1]
	o := at(t, master.Addr())
	o.mend("async")
	o.mend("no-append-only-file")

	master.Must(t, "SETRANGE", "large", "4000000", "x")
	master.Must(t, "CONFIG", "SET", "maxmemory", "4mb")
	o.mend("memory-full")

	send(t, master.Connect(t), "CLUSTER UNSET-CONFIG appendonly", "SELECT 7", "SET k v")
	replica.Args = append(replica.Args, "--cluster-databases", "2")
	rig.Check(t, replica.Restart())
	replica.Args = append(replica.Args, strings.Fields(commands(o.advice("too-few-databases"))[0])...)
	rig.Check(t, replica.Restart())
	c.MustSettle(t)
	o.awaitNo("too-few-databases")
}

func TestAdviceAfterAFailedSaveOrRewrite(t *testing.T) {
	t.Parallel()
	node := rig.Run(t, rig.Options{Masters: 1}).Nodes[0]
	o, obstacle := at(t, node.Addr()), filepath.Join(node.Dir, "dump.rdb")
	rig.Check(t, os.MkdirAll(filepath.Join(obstacle, "x"), 0o700))
	node.Must(t, "BGSAVE")
	match(t, "the advice", o.advice("save-failed"), "tries again by itself")
	rig.Check(t, os.RemoveAll(obstacle))
	o.awaitNo("save-failed")

	folder := filepath.Join(node.Dir, "appendonlydir")
	rig.Check(t, errors.Join(os.Rename(folder, folder+".away"), os.WriteFile(folder, nil, 0o600)))
	node.Must(t, "BGREWRITEAOF")
	o.advice("rewrite-failed")
	rig.Check(t, errors.Join(os.Remove(folder), os.Rename(folder+".away", folder)))
	o.mend("rewrite-failed")
	o.await("it is healthy", healthy)
}

func TestAdviceCarriesTheOptionsOfStatus(t *testing.T) {
	t.Parallel()
	node := rig.Run(t, rig.Options{Masters: 1, Args: []string{"--appendonly", "no"}}).Nodes[0]
	send(t, node.Connect(t), "ACL SETUSER ann&co on >secret ~* &* +@all", "ACL SETUSER default off")
	o := at(t, node.Addr(), "--user", "ann&co")
	o.env = []string{"REDISCLI_AUTH=secret"}
	o.mend("no-append-only-file")
}
