package standby_test

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/tool"
)

// rulesOf returns those that the manual gives a user.
func rulesOf(t *testing.T, user string) []string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/standby.md")
	rig.Check(t, err)
	return strings.Fields(string(regexp.MustCompile(`(?m)^ACL SETUSER ` + user + ` (.*)$`).FindSubmatch(page)[1]))
}

// tlsFlags gives the tool the identity of a secured cluster's nodes.
func tlsFlags(c *rig.Cluster, prefix string) (flags []string) {
	args := c.Nodes[0].Args
	for flag, setting := range map[string]string{"cert": "--tls-cert-file", "key": "--tls-key-file", "cacert": "--tls-ca-cert-file"} {
		flags = append(flags, "--"+prefix+flag, args[slices.Index(args, setting)+1])
	}
	return flags
}

func TestTLSAndTheUsersOfTheManual(t *testing.T) {
	t.Parallel()
	secured := func(masters int, user string) *rig.Cluster {
		c := rig.Run(t, rig.Options{Masters: masters, Secured: true, Args: settings})
		for _, n := range c.Nodes {
			n.Must(t, append([]string{"ACL", "SETUSER", user}, rulesOf(t, user)...)...)
		}
		return c
	}
	source, standby := secured(1, "feed"), secured(2, "standby")
	start := func(args ...string) *tool.Run {
		cmd := proc.Operator(t, slices.Concat(args, tlsFlags(standby, ""), []string{"--user", "standby"})...)
		cmd.Env = append(cmd.Environ(), "SHOALCLI_AUTH=PASSWORD", "SHOAL_SOURCE_PASSWORD=PASSWORD")
		return tool.StartCommand(t, cmd)
	}
	origin := source.Nodes[0]
	origin.Must(t, "FUNCTION", "LOAD", library("f"))
	writeEveryType(t, origin.Server, "{a}")
	play(t, standby.Nodes[0].Server, "SET b stale")
	standby.Nodes[0].Must(t, "FUNCTION", "LOAD", library("stale"))
	run := start(append(tlsFlags(source, "source-"), "follow", "rediss://feed:@"+address(source), address(standby), "--replace")...).Says(t, caughtUp)
	play(t, origin.Server, "CLUSTER FLUSHSLOT "+strconv.Itoa(rig.Slot("a"))+"\nSCRIPT FLUSH")
	writeEveryType(t, origin.Server, "{b}")
	awaitSame(t, source, standby)
	awaitReply(t, origin.Server, "kind=standby", "INFO", "cluster")
	start("promote", address(standby)).Ends(t, true, "takes writes now")
	run.Ends(t, true, "has been promoted")
}

func TestASentinelGroupOnEitherSide(t *testing.T) {
	t.Parallel()
	group, sharded := rig.Empty(t, rig.Options{Args: settings, Prepare: func(s *proc.Server) error {
		ports, err := proc.ReservePorts(1)
		if err == nil {
			t.Cleanup(ports.Release)
			s.Args = append(s.Args, "--sentinel-port", strconv.Itoa(ports.First))
		}
		return err
	}}), cluster(t, 3, 0)
	group.MustAdd(t, 3)
	proc.Operate(t, true, "takes writes", append([]string{"create", "--sentinel", "group"}, group.Addrs()...)...)
	master := masters(t, group)[0]
	writeEveryType(t, master, "copied:")
	run := follow(t, group, sharded).Says(t, caughtUp)
	// The group logs these as they came, with keys of any slots.
	writeEveryType(t, master, "followed:")
	play(t, master, "SWAPDB 0 3")
	awaitSame(t, group, sharded)
	if strings.Count(run.Output(), "Copying") != 1 {
		t.Errorf("something was copied twice:\n%s", run.Output())
	}

	proc.Operate(t, true, "takes writes now", "promote", address(sharded))
	run = follow(t, sharded, group).Says(t, caughtUp)
	writeEveryType(t, proxyOf(t, sharded), "back:")
	sharded.Nodes[1].Must(t, "FLUSHALL")
	awaitSame(t, sharded, group)
	awaitReply(t, master, "against a standby", "SET", "k", "v")
	proc.Operate(t, true, "takes writes now", "promote", address(group))
	run.Ends(t, true, "has been promoted")
	master.Must(t, "SET", "k", "v")
}
