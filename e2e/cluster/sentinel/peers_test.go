package sentinel_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func standalones(t *testing.T) (servers []*proc.Server) {
	t.Helper()
	for range 3 {
		servers = append(servers, proc.Run(t, proc.Options{ConfigFile: writeFile(t, "shoal.conf", "")}))
	}
	return servers
}

func TestStandaloneNodesWorkUnderRedisSentinel(t *testing.T) {
	t.Parallel()
	servers := standalones(t)
	old, replicas := servers[0], servers[1:]
	for _, r := range replicas {
		r.Must(t, "REPLICAOF", old.Host, strconv.Itoa(old.Port))
		proc.Eventually(t, "a replica is linked", func() error { return follows(r, old) })
	}
	heir := replicas[1]
	heir.Must(t, "CONFIG", "SET", "replica-priority", "1")
	var sentinels []string
	for range 3 {
		// Sentinel waits twice failover-timeout after a split vote.
		conf := fmt.Sprintf("sentinel monitor %[1]s %[2]s %[3]d 2\nsentinel down-after-milliseconds %[1]s 2000\nsentinel failover-timeout %[1]s 4000\n", name, old.Host, old.Port)
		s := proc.Run(t, proc.Options{Program: proc.Redis, ConfigFile: writeFile(t, "sentinel.conf", conf), Args: []string{"--sentinel"}})
		s.Must(t, "SENTINEL", "DEBUG", "INFO-PERIOD", "200", "PUBLISH-PERIOD", "200", "TILT-TRIGGER", "60000") // After a pause it would do nothing for 30 s.
		sentinels = append(sentinels, s.Addr())
	}
	// They learn of each other by publishing on the nodes, and of the replicas from INFO.
	for _, s := range sentinels {
		proc.Eventually(t, "a sentinel has found the others", func() error {
			reply, err := ask(s, "SENTINEL", "MASTER", name)
			if err == nil && reply.Field("num-slaves").Text+reply.Field("num-other-sentinels").Text != "22" {
				return fmt.Errorf("got %v", reply)
			}
			return err
		})
		listed(t, s, "REPLICAS", replicas[0].Addr()+" slave", replicas[1].Addr()+" slave")
	}
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: name, SentinelAddrs: sentinels})
	defer client.Close()
	rig.Check(t, client.Set(t.Context(), "a", 1, 0).Err())
	proc.Eventually(t, "the replicas have the key", func() error {
		if heir.Must(t, "GET", "a").Nil {
			return fmt.Errorf("%s lacks it", heir)
		}
		return nil
	})

	old.Kill()
	proc.Eventually(t, "the other replica follows the heir", func() error { return follows(replicas[0], heir) })
	proc.Eventually(t, "the client is served", func() error { return client.SetXX(t.Context(), "a", 2, 0).Err() })
	rig.Check(t, old.Restart())
	proc.Eventually(t, "the old master follows the heir", func() error { return follows(old, heir) })
	expect(t, old.Connect(t), "GET a", "2")
	proc.Eventually(t, "Sentinel has had the role written to the settings file", func() error {
		text, err := os.ReadFile(old.ConfigFile)
		if err == nil && !strings.Contains(string(text), "replicaof") {
			return fmt.Errorf("it holds %q", text)
		}
		return err
	})
	rig.Check(t, old.Restart())
	expect(t, old.Connect(t), "ROLE", "slave")
}

const keyCount = 300

// checkSpread wants each key on one server, and some on each.
func checkSpread(t *testing.T, servers []*proc.Server, total int64) {
	t.Helper()
	for _, s := range servers {
		keys, _ := s.Must(t, "DBSIZE").Int()
		if total -= keys; keys == 0 {
			t.Errorf("%s has no key", s)
		}
	}
	if total != 0 {
		t.Errorf("%d keys are missing", total)
	}
}

func startTwemproxy(t *testing.T, distribution string, servers []*proc.Server) *wire.Conn {
	t.Helper()
	address := "127.0.0.1:" + freePort(t)
	conf := fmt.Sprintf("pool:\n  listen: %s\n  redis: true\n  hash: murmur\n  distribution: %s\n  servers:\n", address, distribution)
	for _, s := range servers {
		conf += "    - " + s.Addr() + ":1\n"
	}
	child, err := proc.Spawn(exec.Command(proc.Tool(t, "nutcracker"), "-c", writeFile(t, "pool.yml", conf), "--stats-addr", "127.0.0.1", "--stats-port", freePort(t)))
	rig.Check(t, err)
	t.Cleanup(child.Kill)
	proc.Eventually(t, "twemproxy answers", func() error {
		_, err := ask(address, "PING")
		return err
	})
	return dial(t, address)
}

func TestStandaloneNodesWorkBehindTwemproxy(t *testing.T) {
	t.Parallel()
	for _, distribution := range []string{"ketama", "modula", "random"} {
		t.Run(distribution, func(t *testing.T) {
			servers := standalones(t)
			conn := startTwemproxy(t, distribution, servers)
			var keys []string
			var sets [][]string
			for i := range keyCount {
				key := "key:" + strconv.Itoa(i)
				keys, sets = append(keys, key), append(sets, []string{"SET", key, key})
			}
			replies, err := conn.Pipeline(sets)
			if err != nil || slices.ContainsFunc(replies, func(r wire.Reply) bool { return r.Text != "OK" }) {
				t.Fatalf("SET: %v, %v", replies, err)
			}
			checkSpread(t, servers, keyCount)
			read, err := conn.Call(append([]string{"MGET"}, keys...)...)
			rig.Check(t, err)
			found := 0
			for i, value := range read.Elems {
				if value.Text == keys[i] {
					found++
				} else if !value.Nil {
					t.Errorf("%s is %v", keys[i], value)
				}
			}
			if distribution == "random" { // a read finds its key only by chance
				if found == 0 {
					t.Error("MGET found no key")
				}
				return
			}
			if found != keyCount {
				t.Errorf("MGET found %d keys", found)
			}
			expect(t, conn, "DEL "+strings.Join(keys, " "), strconv.Itoa(keyCount))
			expect(t, conn, "HSET h f v", "1")
			expect(t, conn, `EVAL "return redis.call('HGET', KEYS[1], 'f')" 1 h`, "v")
			expect(t, conn, "INCR h", "WRONGTYPE")
		})
	}
}

func TestStandaloneNodesWorkInARing(t *testing.T) {
	t.Parallel()
	servers, shards := standalones(t), map[string]string{}
	for i, s := range servers {
		shards[strconv.Itoa(i)] = s.Addr()
	}
	ring := redis.NewRing(&redis.RingOptions{Addrs: shards})
	defer ring.Close()
	incrementAll := func() (ones int) {
		replies, err := ring.Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
			for i := range keyCount {
				pipe.Incr(t.Context(), "key:"+strconv.Itoa(i))
			}
			return nil
		})
		rig.Check(t, err)
		for _, reply := range replies {
			if reply.(*redis.IntCmd).Val() == 1 {
				ones++
			}
		}
		return ones
	}
	if first, second := incrementAll(), incrementAll(); first != keyCount || second != 0 {
		t.Errorf("%d keys were new, and then %d", first, second)
	}
	checkSpread(t, servers, keyCount)

	held, _ := servers[0].Must(t, "DBSIZE").Int()
	servers[0].Kill()
	proc.Eventually(t, "the ring has dropped the server", func() error {
		if ring.Len() != 2 {
			return fmt.Errorf("it has %d", ring.Len())
		}
		return nil
	})
	if moved := incrementAll(); int64(moved) != held {
		t.Errorf("%d keys moved, and the server held %d", moved, held)
	}
}
