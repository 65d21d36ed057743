package faults

import (
	"strings"
	"testing"

	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

const (
	firstSecret  = "the-first-of-the-secrets"
	secondSecret = "the-second-of-the-secrets"
)

func TestNodeWithoutTheSecretStaysOutside(t *testing.T) {
	t.Parallel()
	for secret, complaint := range map[string]string{secondSecret: "no cluster-secret in common", "": "the other has neither"} {
		t.Run(complaint, func(t *testing.T) {
			c := start(t, rig.Options{Masters: 1, Replicas: 1, Brisk: true, Args: []string{"--cluster-secret", firstSecret}})
			master, replica := c.MustShard(t, "foo")
			master.Must(t, "SET", "foo", "before")

			stranger := rig.Empty(t, rig.Options{Brisk: true, Args: []string{"--cluster-secret", secret}}).MustAdd(t, 1)[0]
			rig.Check(t, stranger.Meet(master))
			rig.Check(t, master.Meet(stranger))
			for _, n := range []*rig.Node{master, stranger} {
				n.AwaitLog(t, "Cannot link to a node on the cluster bus")
				n.AwaitLog(t, complaint)
			}
			master.AwaitLog(t, "Refused a connection on the cluster bus")
			if view := stranger.MustView(t); len(view) != 1 {
				t.Errorf("the stranger sees\n%s", view)
			}
			c.MustSettle(t)

			// A former member knows every id and address, and has the data up to now.
			stranger.Kill()
			replica.Must(t, "CONFIG", "SET", "cluster-secret", secret)
			awaitField(t, master, "connected_slaves", "0", "INFO", "replication")
			replica.AwaitLog(t, complaint)
			if reply, err := replica.Do("CLUSTER", "FAILOVER", "TAKEOVER"); err != nil {
				t.Fatal(reply, err)
			}
			if view := master.MustView(t); view.Owner("foo") != master.ID {
				t.Errorf("the master sees\n%s", view)
			}
			rig.Check(t, master.Expect("connected_slaves", "0", "INFO", "replication"))
		})
	}
}

func TestSecretIsIntroducedAndRotatedUnderWrites(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1})
	owners := c.Nodes[0].MustView(t).String()
	writers := traffic.RunWriters(t, c.Addrs(), rig.Tags...)
	for _, round := range [][]string{
		{"cluster-secret", firstSecret, "cluster-secret-optional", "yes"},
		{"cluster-secret-optional", "no"},
		{"cluster-secret", secondSecret, "cluster-secret-previous", firstSecret},
		{"cluster-secret-previous", ""},
	} {
		for _, n := range c.Nodes {
			n.Must(t, append([]string{"CONFIG", "SET"}, round...)...)
			writers.MustProgress(t)
		}
	}
	c.MustSettle(t)
	writers.MustLoseNothing(t)
	if now := c.Nodes[0].MustView(t).String(); now != owners {
		t.Errorf("the cluster was\n%sand is\n%s", owners, now)
	}
	for _, n := range c.Nodes {
		if log := n.Log(); strings.Contains(log, "of-the-secrets") || strings.Contains(log, "not authenticated") {
			t.Errorf("%s has logged:\n%s", n, log)
		}
	}
}

func TestProtectedModeForbidsAnOpenBus(t *testing.T) {
	c := start(t, rig.Options{Masters: 1, Hosts: true})
	n := c.Nodes[0]
	n.AwaitLog(t, "Whoever reaches the cluster bus")
	const refusal = "the cluster bus would be open to other hosts"
	if reply, err := n.Do("CONFIG", "SET", "protected-mode", "yes"); err != nil || !strings.Contains(reply.Text, refusal) {
		t.Errorf("got %s, %v", reply, err)
	}

	n.Args = append(n.Args, "--protected-mode", "yes")
	rig.Check(t, n.Launch())
	if err := n.Wait(); err == nil || !strings.Contains(n.Log(), refusal) {
		t.Errorf("the node ended with %v", err)
	}

	n.Args = append(n.Args, "--cluster-secret", firstSecret)
	rig.Check(t, n.Restart())
}
