package commands

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func TestDatabases(t *testing.T) {
	t.Parallel()
	differential.RunGenerator(t, nil, func(s *differential.Session) { useDatabases(s, "k", true) })
}

func TestDatabasesInACluster(t *testing.T) {
	t.Parallel()
	config := differential.Config{"cluster-enabled": "yes", "cluster-databases": "16"}
	differential.RunGenerator(t, config, func(s *differential.Session) { useDatabases(s, "{k}", false) })
}

// useDatabases has three clients use a few keys, whose names have a prefix, in a few databases.
func useDatabases(s *differential.Session, prefix string, swaps bool) {
	key := func() string { return s.Key(prefix, 5) }
	db := func() string { return s.Pick("0", "0", "1", "1", "2", "2", "15", "16") }
	command := func() []string {
		switch n := s.IntN(100); {
		case n < 20:
			return []string{"SELECT", db()}
		case n < 35:
			return []string{"MOVE", key(), db()}
		case n < 45:
			return s.Options([]string{"COPY", key(), key(), "DB", db()}, 0.5, "REPLACE")
		case n < 47:
			return []string{"FLUSHDB"}
		case n < 51 && swaps:
			return []string{"SWAPDB", db(), db()}
		case n < 56:
			return []string{"EVAL", "redis.call('SELECT', ARGV[1]) return redis.pcall('INCR', KEYS[1])", "1", key(), db()}
		}
		return [][]string{
			{"SET", key(), s.Between(1, 9)}, {"SET", key(), s.Bytes(s.IntN(5000)), "PXAT", s.Between(4e12, 5e12)}, {"RPUSH", key(), s.Between(1, 9)},
			{"HSET", key(), s.Pick("f", "g"), "v"}, {"ZADD", key(), "1", s.Pick("m", "n")}, {"LPOP", key()}, {"GET", key()}, {"DEL", key(), key()},
			{"RENAME", key(), key()}, {"PEXPIRETIME", key()}, {"DBSIZE"},
		}[s.IntN(11)]
	}
	for range 2500 {
		switch s.IntN(30) {
		case 0:
			s.Use(s.Pick("main", "second", "third"))
		case 1:
			s.DoAs(differential.Unordered, "KEYS", "*")
		case 2:
			s.Scan(differential.Exact, 1, "SCAN", "0")
		case 3:
			s.Do("WATCH", key())
		case 4, 5:
			s.Do("MULTI")
			for range s.IntN(6) {
				s.Do(command()...)
			}
			s.Do(s.Pick("EXEC", "EXEC", "EXEC", "DISCARD"))
		case 6:
			if s.AcrossShards() {
				s.Do("DBSIZE")
			} else if shoal, valkey := s.Ask(differential.Any, "INFO", "keyspace"); !slices.Equal(keyCounts.FindAllString(shoal.Text, -1), keyCounts.FindAllString(valkey.Text, -1)) {
				s.Failf([]string{"INFO", "keyspace"}, "shoal: %q\n  valkey: %q", shoal.Text, valkey.Text)
			}
		default:
			s.Do(command()...)
		}
	}
}

var keyCounts = regexp.MustCompile(`db\d+:keys=\d+,expires=\d+`)

// sameOnBoth compares what a test sees of Shoal and of Valkey.
func sameOnBoth(t *testing.T, see func(*proc.Server) []string) {
	t.Helper()
	t.Parallel()
	shoal, valkey := see(proc.Run(t, proc.Options{})), see(proc.Run(t, proc.Options{Program: proc.Valkey}))
	if !slices.Equal(shoal, valkey) {
		t.Errorf("shoal:\n%s\nvalkey:\n%s", strings.Join(shoal, "\n"), strings.Join(valkey, "\n"))
	}
}

func send(t *testing.T, conn *wire.Conn, lines ...string) (last wire.Reply) {
	t.Helper()
	for _, line := range lines {
		var err error
		last, err = conn.Call(strings.Fields(line)...)
		rig.Check(t, err)
	}
	return last
}

func TestMonitorAndClientListShowTheDatabase(t *testing.T) {
	varying := regexp.MustCompile(`^[\d.]+ | 127\.[\d.:]+`)
	sameOnBoth(t, func(server *proc.Server) (seen []string) {
		monitor := server.Connect(t)
		send(t, monitor, "MONITOR")
		conn := server.Connect(t) // only now, so that it has the higher id
		send(t, conn, "SET a 1", "SELECT 3", "SET a 1", "MOVE a 4", "EVAL redis.call('SELECT',4)redis.call('GET','a') 0", "GET a",
			"MULTI", "GET a", "SELECT 5", "GET a", "EXEC", "ECHO end")
		for len(seen) == 0 || !strings.Contains(seen[len(seen)-1], "ECHO") {
			line, err := monitor.Receive()
			rig.Check(t, err)
			seen = append(seen, varying.ReplaceAllString(line.Text, ""))
		}
		return append(seen, regexp.MustCompile(` db=\d+`).FindAllString(send(t, conn, "CLIENT LIST").Text, -1)...)
	})
}

func TestKeysExpireUnreadInEveryDatabase(t *testing.T) {
	sameOnBoth(t, func(server *proc.Server) []string {
		conn := server.Connect(t)
		send(t, conn, "MULTI")
		for db := range 16 {
			send(t, conn, "SELECT "+strconv.Itoa(db), "SET brief 1 PX 20", "SET lasting 1 EX 1000")
		}
		send(t, conn, "SWAPDB 0 9", "SET moved 1 PX 20", "MOVE moved 2", "COPY brief copied DB 3", "EXEC")
		counts := func() []string { return keyCounts.FindAllString(send(t, conn, "INFO keyspace").Text, -1) }
		proc.Eventually(t, "only the lasting keys are left", func() error {
			if now := counts(); slices.ContainsFunc(now, func(line string) bool { return !strings.Contains(line, "keys=1,") }) {
				return fmt.Errorf("%s has %q", server, now)
			}
			return nil
		})
		return counts()
	})
}
