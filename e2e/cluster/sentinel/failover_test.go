package sentinel_test

import (
	"testing"

	"shoal/e2e/internal/netns"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

var libraries = map[string]func(*testing.T, []string) *writer{"go-redis": goRedis, "ioredis": ioredis, "redis-py": redisPy}

func TestClientsFollowEachFailover(t *testing.T) {
	t.Parallel()
	for library, start := range libraries {
		t.Run(library, func(t *testing.T) {
			g := startGroup(t, brisk...)
			w := start(t, g.sentinels())
			master := g.master(t)
			w.check(t, master.Server)

			_, err := ask(g.without(master)[0].sentinel, "SENTINEL", "FAILOVER", name)
			rig.Check(t, err)
			old := master
			if master = g.master(t); master == old {
				t.Fatal("the master has not changed")
			}
			w.check(t, master.Server)

			master.Kill()
			w.check(t, g.without(master).master(t).Server)
			rig.Check(t, master.Restart())

			master = g.master(t)
			rig.Check(t, master.Freeze())
			w.check(t, g.without(master).master(t).Server)
			rig.Check(t, master.Thaw())
			w.check(t, g.master(t).Server)
		})
	}
}

// A master that is cut off still reaches its clients, and so does its sentinel port.
func TestClientsLeaveAMasterThatIsCutOff(t *testing.T) {
	program := recorder(t, "")
	t.Parallel()
	var g group
	hosts := map[*member]*netns.Host{}
	for range 3 {
		host := newHost(t)
		m := prepareMember(t, proc.Options{Host: host.IP, Wrapper: host.Wrapper(), Args: append([]string{"--protected-mode", "no", "--role-change-program", program}, brisk...)})
		rig.Check(t, m.Restart())
		g, hosts[m] = append(g, m), host
	}
	g.create(t)
	old := g.master(t)
	rest := g.without(old)
	var writers []*writer
	for _, start := range libraries {
		w := start(t, append([]string{old.sentinel}, rest.sentinels()...))
		w.check(t, old.Server)
		writers = append(writers, w)
	}
	rig.Check(t, hosts[old].Isolate(hosts[rest[0]], hosts[rest[1]]))
	master := rest.master(t)
	for _, w := range writers {
		w.check(t, master.Server)
	}
	awaitRun(t, old.Server, "none", "master", name)
	rig.Check(t, hosts[old].Isolate())
	awaitRun(t, old.Server, "replica", "none", name)
}
