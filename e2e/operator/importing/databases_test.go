package importing_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// acrossDatabases starts and ends in database 0, and works in three. Its lines are as in everyType.
const acrossDatabases = `SET @stray v# EX 5000
MOVE @stray 1
HSET @session a # b # c # d #
HEXPIRE @session 5000 FIELDS 2 a b
HEXPIRE @session 6000 NX FIELDS 2 b c
HPEXPIRE @session 5500000 GT FIELDS 4 a b c d
HINCRBYFLOAT @session b 0.5
HINCRBY @session c 1
HPERSIST @session FIELDS 1 a
HGETEX @session EX 7000 FIELDS 2 d none
HSETEX @session EX 8000 FIELDS 2 e# 1 f 2
HSETEX @session KEEPTTL FIELDS 1 f #
HGETDEL @session FIELDS 1 c
COPY @session @session DB 5 REPLACE
COPY @session @twin DB 1 REPLACE
SELECT 1
RENAME @stray @moved
INCR @count
MSETEX 2 @a # @b x# EX 9000
SADD @set a#
SUNIONSTORE @union @set @none
HSETEX @twin PX 9000000 FIELDS 1 FIELDS #
SELECT 5
INCRBY @count 5
RPUSH @list # #
LMOVE @list @taken LEFT RIGHT
HINCRBY @session d 1
SELECT 0
INCRBY @count 100`

// play runs commands, whose words are apart by spaces, on one connection.
func play(t *testing.T, s *proc.Server, lines ...string) {
	t.Helper()
	conn := s.Connect(t)
	for _, line := range lines {
		_, err := conn.Call(strings.Fields(line)...)
		rig.Check(t, err)
	}
}

// fillLarge makes a hash that takes many commands to send and many pages to scan.
func fillLarge(t *testing.T, s *proc.Server, key string) {
	t.Helper()
	s.Must(t, "EVAL", `for i = 1, 3000 do
		redis.call('HSET', KEYS[1], i, string.rep('v', 50))
		if i % 3 > 0 then redis.call('HEXPIRE', KEYS[1], 5000 + i, 'FIELDS', 1, i) end
	end`, "1", key)
}

func TestFollowsDatabasesAndExpiringFieldsThroughAFailover(t *testing.T) {
	t.Parallel()
	for _, peer := range []proc.Program{proc.Valkey, proc.Redis} {
		t.Run(string(peer), func(t *testing.T) {
			t.Parallel()
			source := standalone(t, peer)
			target, address := cluster(t, 1)
			fillLarge(t, source, "large")
			play(t, source, "COPY large large DB 5", "HSETEX small EX 5000 FIELDS 2 a 1 b 2", "HPEXPIREAT small 70368744177663 FIELDS 1 b",
				"SELECT 7", "SET flushed 1")
			stopWrites := writeScript(t, source.Addr(), false, acrossDatabases)
			r := start(t, source.Addr(), address).Says(t, following)
			for _, key := range []string{"large", "small"} {
				source.Must(t, "RESTORE", key+":restored", "0", source.Must(t, "DUMP", key).Text)
			}
			play(t, source, "SWAPDB 0 5", "SELECT 7", "FLUSHDB")
			master, _ := target.MustShard(t, "b")
			master.Kill()
			play(t, source, "SWAPDB 5 1")
			stopWrites()
			r.Stop(t, ready)
			wantSame(t, target, source)
		})
	}
}

func TestFollowsTheDatabasesOfASourceCluster(t *testing.T) {
	t.Parallel()
	source := rig.Run(t, rig.Options{Program: proc.Valkey, Args: append([]string{"--cluster-databases", "4"}, settings...)})
	target, address := cluster(t, 0)
	a, _ := source.MustShard(t, "a")
	b, _ := source.MustShard(t, "b")
	play(t, a.Server, "SELECT 2", "SET a flushed")
	play(t, b.Server, "SELECT 2", "SET b kept")
	r := start(t, a.Addr(), address).Says(t, following)
	play(t, a.Server, "SET a moved", "MOVE a 3", "SELECT 2", "FLUSHDB")
	r.Stop(t, ready)
	wantSame(t, target, servers(source.Nodes)...)
}

func TestAFieldLastsUntilTheSourceDeletesIt(t *testing.T) {
	t.Parallel()
	source := standalone(t, proc.Valkey)
	target, address := cluster(t, 0)
	// The field that is past its time stays in the snapshot, and must be gone after the hand-over.
	play(t, source, "DEBUG SET-ACTIVE-EXPIRE 0", "HSET h stays 1", "HSETEX h PX 1 FIELDS 1 past 1", "HSETEX h EX 5000 FIELDS 1 copied 1")
	source.Must(t, "RESTORE", "{h}restored", "0", source.Must(t, "DUMP", "h").Text)
	r := start(t, source.Addr(), address).Says(t, following)
	source.Must(t, "RESTORE", "{h}later", "0", source.Must(t, "DUMP", "h").Text)
	master, _ := target.MustShard(t, "h")
	for _, key := range []string{"h", "{h}restored", "{h}later"} {
		proc.Eventually(t, "the field's expiry to be held", func() error {
			if ttl, _ := master.Must(t, "HTTL", key, "FIELDS", "1", "copied").Elems[0].Int(); ttl <= 5000 {
				return fmt.Errorf("in %s it has %d s left", key, ttl)
			}
			return nil
		})
	}

	rig.Check(t, r.Freeze())
	play(t, source, "MULTI", "HSETEX h PX 100 FIELDS 2 late 1 brief 1", "HPERSIST h FIELDS 1 late", "EXEC")
	proc.Eventually(t, "the field to expire", func() error {
		if source.Must(t, "HEXISTS", "h", "brief").Text != "0" {
			return errors.New("it is there")
		}
		return nil
	})
	rig.Check(t, r.Thaw())
	r.Stop(t, ready)
	wantSame(t, target, source)
}

func TestRefusesADatabaseThatTheTargetLacks(t *testing.T) {
	t.Parallel()
	source := standalone(t, proc.Redis, "--databases", "64")
	target, address := cluster(t, 0)
	play(t, target.Nodes[0].Server, "SELECT 9", "SET b mine")
	start(t, source.Addr(), address).Ends(t, false, "already holds 1 keys")

	play(t, source, "SET k v", "SELECT 16", "SET k v")
	start(t, source.Addr(), address, "--replace").Ends(t, false, "has no database 16")
	if keys := held(t, servers(target.Nodes)); len(keys) != 1 || keys["db9 b"] == "" {
		t.Fatalf("the target holds %v", keys)
	}
	source.Must(t, "SWAPDB", "15", "16")
	for db, write := range map[int][]string{20: {"SELECT 20", "SET k v"}, 21: {"COPY k other DB 21"}} {
		r := start(t, source.Addr(), address, "--replace").Says(t, following)
		play(t, source, write...)
		r.Ends(t, false, "has no database "+strconv.Itoa(db))
		play(t, source, "SELECT "+strconv.Itoa(db), "FLUSHDB")
	}
	start(t, source.Addr(), address, "--finish").Ends(t, true, "keeps what had arrived")
	wantSame(t, target, source)
}
