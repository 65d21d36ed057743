package commands

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

func runLines(t *testing.T, s *proc.Server, lines ...string) (last wire.Reply) {
	t.Helper()
	for _, line := range lines {
		last = s.Must(t, strings.Fields(line)...)
	}
	return last
}

func idmpFields(_ []string, r wire.Reply) (text string) {
	for _, name := range []string{"length", "idmp-duration", "idmp-maxsize", "pids-tracked", "iids-tracked"} {
		text += r.Field(name).String()
	}
	return text
}

func TestAStreamsWindowDoesNotDependOnAReplicasSettings(t *testing.T) {
	master := proc.Run(t, proc.Options{Args: strings.Fields("--repl-diskless-sync-delay 0 --stream-idmp-duration 5000 --stream-idmp-maxsize 7")})
	runLines(t, master, "XADD chosen 1 f v", "XCFGSET chosen IDMP-DURATION 100 IDMP-MAXSIZE 100")
	var replicas []*proc.Server
	for _, program := range []proc.Program{proc.Shoal, proc.Redis} {
		replicas = append(replicas, follower(t, program, master))
		runLines(t, replicas[len(replicas)-1], "CONFIG SET stream-idmp-maxsize 1 stream-idmp-duration 4000")
	}
	first := runLines(t, master, "XADD added IDMP p m * f v").Text
	runLines(t, master, "XADD added IDMP p n * f v", "XADD trimmed MAXLEN 0 IDMPAUTO p * f v", "XADD partly 1 f v", "XCFGSET partly IDMP-MAXSIZE 3",
		"XADD recorded 32503680000000 f v", "XIDMPRECORD recorded p m 32503680000000")
	for _, replica := range replicas {
		for _, key := range []string{"recorded", "chosen", "added", "trimmed", "partly"} {
			awaitAlike(t, replica, master, idmpFields, "XINFO", "STREAM", key)
		}
		if again := runLines(t, replica, "REPLICAOF NO ONE", "XADD added IDMP p m * f v").Text; again != first {
			t.Errorf("a retry on %s added %s beside %s", replica, again, first)
		}
	}
}

func TestValkeysFormLosesNoReceiptOfAReplica(t *testing.T) {
	for appendOnly, fullSyncs := range map[string]string{"yes": "1", "no": "2"} {
		master := proc.Run(t, proc.Options{Args: []string{"--repl-diskless-sync-delay", "0"}})
		extendStream(t, master)
		replica := proc.Run(t, proc.Options{Args: []string{"--rdb-format", "valkey", "--appendonly", appendOnly, "--enable-debug-command", "yes",
			"--replicaof", master.Host, strconv.Itoa(master.Port)}})
		awaitAlike(t, replica, master, idmpFields, "XINFO", "STREAM", "s")
		replica.AwaitInfo(t, "master_link_status", "up")
		proc.Eventually(t, "the files hold the data", func() error {
			if bases, _ := filepath.Glob(filepath.Join(replica.Dir, "*", "*.base.rdb")); appendOnly == "yes" {
				if len(bases) != 1 {
					return os.ErrNotExist
				} else if base, err := os.ReadFile(bases[0]); err != nil || !strings.HasPrefix(string(base), "REDIS0014") {
					return os.ErrNotExist
				}
			}
			_, err := replica.Call("DEBUG", "RELOAD")
			return err
		})
		awaitAlike(t, replica, master, idmpFields, "XINFO", "STREAM", "s")
		replica.Must(t, "SAVE")
		if err := replica.Terminate(); err != nil {
			t.Fatal(err)
		} else if err := replica.Restart(); err != nil {
			t.Fatal(err)
		}
		replica.AwaitInfo(t, "master_link_status", "up")
		awaitAlike(t, replica, master, idmpFields, "XINFO", "STREAM", "s")
		master.AwaitInfo(t, "sync_full", fullSyncs)
	}
}

func TestAReplayedSwapWakesAReader(t *testing.T) {
	master := proc.Run(t, proc.Options{Args: []string{"--repl-diskless-sync-delay", "0"}})
	runLines(t, master, "XADD s 1 f v", "MOVE s 1")
	replica := follower(t, proc.Shoal, master)
	reader := replica.Connect(t)
	if err := reader.Send(strings.Fields("XREAD BLOCK 0 STREAMS s 0")...); err != nil {
		t.Fatal(err)
	}
	replica.AwaitInfo(t, "blocked_clients", "1")
	runLines(t, master, "SWAPDB 0 1")
	if got, err := reader.Receive(); err != nil || !strings.Contains(got.String(), "1-0") {
		t.Errorf("the reader got %s, %v", got, err)
	}
}

func TestRedissNumbersReplay(t *testing.T) {
	redis := proc.Run(t, proc.Options{Program: proc.Redis, Args: []string{"--repl-diskless-sync-delay", "0"}})
	replica := follower(t, proc.Shoal, redis)
	runLines(t, redis, "ZADD z 0x10 a -0X1.8p1 b 0x.8 c 0x1e d 0x20 e", "ZINCRBY z 0xA a", "ZREMRANGEBYSCORE z (0x1e 0x1p9999",
		"ZUNIONSTORE u 1 z WEIGHTS 0x2", "ZRANGESTORE r z 0x0 0x1b BYSCORE", "GEOADD g 0xd 0x26 a", "GEORADIUS g 0xd 0x26 0x1 km STORE near",
		"GEOSEARCHSTORE box g FROMLONLAT 0xd 0x26 BYBOX 0x1 0x1 km", "RPUSH l 0x10 9", "SORT l STORE sorted")
	redis.Must(t, "ZREMRANGEBYSCORE", "z", "( 0", "1\x00")
	for _, key := range []string{"z", "u", "r", "g", "near", "box"} {
		awaitAlike(t, replica, redis, whole, "ZRANGE", key, "0", "-1", "WITHSCORES")
	}
	awaitAlike(t, replica, redis, whole, "LRANGE", "sorted", "0", "-1")
	redis.AwaitInfo(t, "sync_full", "1")
}
