package upgrade_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestNodesThatDisagreeKeepTheirUsersUntilAnOperatorSettlesIt(t *testing.T) {
	t.Parallel()
	last, this := releases(t)
	passwords := []string{"usual", "usual", "odd"}
	started := 0
	c := rig.Run(t, rig.Options{Executable: last.path, Prepare: func(s *proc.Server) error {
		s.Args, started = append(slices.Clone(s.Args), "--user", "app on ~* +get >"+passwords[started]), started+1
		return nil
	}})
	first, odd := c.Nodes[0], c.Nodes[2]
	// wantLogins checks, for each node, that this is the one of the passwords that works. "" means none.
	wantLogins := func(user string, valid ...string) {
		t.Helper()
		for i, n := range c.Nodes {
			for _, password := range []string{"usual", "odd", "new"} {
				if _, err := n.Call("AUTH", user, password); (err == nil) != (password == valid[i]) {
					t.Fatalf("%s with %s on node %d: %v", user, password, i, err)
				}
			}
		}
	}
	awaitFinding := func(want string) (report string) {
		t.Helper()
		proc.Eventually(t, "status says "+want, func() (err error) {
			if report, _ = this.tool("status", first.Addr()); !strings.Contains(report, want) {
				return errors.New(report)
			}
			return nil
		})
		return report
	}
	upgrade := func(nodes ...*rig.Node) {
		for _, n := range nodes {
			rig.Check(t, n.Terminate())
			this.start(t, n.Server)
			c.MustSettle(t)
		}
	}

	upgrade(first)
	first.Must(t, "ACL", "SETUSER", "early", "on", ">new")
	wantLogins("early", "new", "", "")
	if _, err := this.tool("config", "set", first.Addr(), "timeout", "1"); err == nil || !strings.Contains(err.Error(), "too old") {
		t.Fatalf("beside %s: %v", last.name, err)
	}
	first.Must(t, "ACL", "DELUSER", "early")
	upgrade(c.Nodes[1:]...)
	awaitLevels(t, first, this.level, 0)
	wantLogins("app", passwords...)
	awaitFinding("The users of " + odd.Addr() + " differ")

	// A user on whom they agree changes everywhere. The other changes only where it was as on that node.
	first.Must(t, "ACL", "SETUSER", "fresh", "on", ">new")
	wantLogins("fresh", "new", "new", "new")
	first.Must(t, "ACL", "SETUSER", "app", "resetpass", ">new")
	upgrade(odd)
	wantLogins("app", "new", "new", "odd")
	proxy := proc.Run(t, proc.Options{Seeds: c.Addrs()})
	if _, err := proxy.Call("ACL", "SETUSER", "app", "off"); err == nil || !strings.Contains(err.Error(), "share-users") {
		t.Fatalf("through the proxy: %v", err)
	}

	_, advice, _ := strings.Cut(awaitFinding("user app is not in force on "+odd.Addr()), "`shoal cluster ")
	command, _, _ := strings.Cut(advice, "`")
	if out, err := this.tool(append(strings.Fields(command), "--dry-run")...); err != nil || out != "Would change user app on "+odd.Addr()+".\n" {
		t.Fatalf("got %q and %v", out, err)
	}
	wantLogins("app", "new", "new", "odd")
	this.mustTool(t, strings.Fields(command)...)
	wantLogins("app", "new", "new", "new")
	this.awaitHealthy(t, c)
}
