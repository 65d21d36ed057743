package filters

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

var debuggable = []string{"--enable-debug-command", "yes"}

// churn grows both kinds of filter, deletes from one and shrinks it.
func churn(t *testing.T, s *proc.Server, round string) {
	t.Helper()
	items := func(command ...string) []string {
		for n := range 20_000 {
			command = append(command, round+strconv.Itoa(n))
		}
		return command
	}
	s.Must(t, items("BF.MADD", "bloom")...)
	s.Must(t, items("BF.INSERT", "huge", "CAPACITY", "2000000", "ITEMS")...)
	s.Must(t, items("CF.INSERT", "cuckoo", "CAPACITY", "8000", "ITEMS")...)
	s.Must(t, items("CF.INSERTNX", "overfull", "CAPACITY", "64", "ITEMS")...)
	s.Must(t, items("BF.INSERT", "full", "NONSCALING", "ITEMS")...)
	s.Must(t, "EVAL", `for n = 0, 14999 do redis.call('CF.DEL', KEYS[1], ARGV[1] .. n) end
		return redis.call('CF.COMPACT', KEYS[1])`, "1", "cuckoo", round)
	s.Must(t, "CF.COMPACT", "overfull")
}

func digest(t *testing.T, s *proc.Server) string { return s.Must(t, "DEBUG", "DIGEST").Text }

func TestAReplicaALogAndASnapshotHoldTheSameFilters(t *testing.T) {
	master := proc.Run(t, proc.Options{Args: append([]string{"--save", ""}, debuggable...)})
	churn(t, master, "before")
	replica := proc.Run(t, proc.Options{Args: append([]string{"--replicaof", master.Host, strconv.Itoa(master.Port)}, debuggable...)})
	agree := func() error {
		if got, err := replica.Call("DEBUG", "DIGEST"); err != nil || got.Text != digest(t, master) {
			return fmt.Errorf("its digest is %v (%w)", got, err)
		}
		return nil
	}
	proc.Eventually(t, "the replica has the snapshot", agree)
	churn(t, master, "after")
	proc.Eventually(t, "the replica has followed the log", agree)
	if syncs := master.Must(t, "INFO", "stats").Info()["sync_full"]; syncs != "1" {
		t.Errorf("the replica took %s snapshots", syncs)
	}

	want := digest(t, master)
	for _, how := range []string{"LOADAOF", "RELOAD"} {
		if master.Must(t, "DEBUG", how); digest(t, master) != want {
			t.Errorf("DEBUG %s changed the filters", how)
		}
	}
}

func TestFiltersAreKeysLikeAnyOther(t *testing.T) {
	s, target := proc.Run(t, proc.Options{Args: debuggable}), proc.Run(t, proc.Options{Args: debuggable})
	churn(t, s, "")
	for key, kind := range map[string]string{"huge": "MBbloom--", "cuckoo": "MBbloomCF"} {
		want := s.Must(t, "DEBUG", "DIGEST-VALUE", key).String()
		s.Must(t, "COPY", key, "copy", "REPLACE")
		s.Must(t, "RESTORE", "restored", "0", s.Must(t, "DUMP", key).Text, "REPLACE")
		s.Must(t, "MIGRATE", target.Host, strconv.Itoa(target.Port), "copy", "0", "30000", "REPLACE")
		for _, got := range []fmt.Stringer{s.Must(t, "DEBUG", "DIGEST-VALUE", "restored"), target.Must(t, "DEBUG", "DIGEST-VALUE", "copy")} {
			if got.String() != want {
				t.Errorf("a copy of %s has the digest %v, want %v", key, got, want)
			}
		}
		found, err := s.Connect(t).Scan("TYPE", kind)
		if err != nil || s.Must(t, "TYPE", key).Text != kind || !slices.Contains(found, key) || slices.Contains(found, "huge") && slices.Contains(found, "cuckoo") {
			t.Errorf("%s is not a %s, of which there are %v (%v)", key, kind, found, err)
		}
		s.Must(t, "OBJECT", "ENCODING", key)
	}
	used, _ := s.Must(t, "MEMORY", "USAGE", "huge").Int()
	if size, _ := s.Must(t, "BF.INFO", "huge", "SIZE").Elems[0].Int(); used < size || used > size*11/10 {
		t.Errorf("MEMORY USAGE is %d for a filter of %d bytes", used, size)
	}
	s.Must(t, "PEXPIRE", "bloom", "1000000")
	if s.Must(t, "BF.ADD", "bloom", "another"); s.Must(t, "PTTL", "bloom").Text == "-1" {
		t.Error("an addition removed the expiry")
	}
	if got := s.Must(t, "EVAL", "redis.setresp(3) return tostring(redis.call('BF.EXISTS', 'bloom', 'another'))", "0").Text; got != "true" {
		t.Errorf("a script got %s", got)
	}
}

func TestEachChangeRaisesAnEvent(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{"--notify-keyspace-events", "Kd"}})
	listener := s.Connect(t)
	if _, err := listener.Call("PSUBSCRIBE", "__keyspace@0__:*"); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"BF.RESERVE b 0.01 9", "BF.ADD b x", "BF.ADD b x", "CF.RESERVE c 9", "CF.ADD c x", "CF.ADDNX c x", "CF.DEL c x", "CF.DEL c x", "CF.COMPACT c"} {
		s.Must(t, strings.Fields(line)...)
	}
	for _, want := range []string{"bf.reserve", "bf.add", "cf.reserve", "cf.add", "cf.del", "cf.compact"} {
		if got, err := listener.Receive(); err != nil || got.Elems[3].Text != want {
			t.Fatalf("got %v and %v, want %s", got, err, want)
		}
	}
}

func TestTheCategoriesAreValkeysAndOneForEachFilter(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	s.Must(t, "ACL", "SETUSER", "app", "on", "~*", "+@bloom")
	if s.Must(t, "ACL", "DRYRUN", "app", "BF.ADD", "k", "x").Text != "OK" || s.Must(t, "ACL", "DRYRUN", "app", "CF.ADD", "k", "x").Text == "OK" {
		t.Error("+@bloom does not allow just the Bloom filter's commands")
	}
	want := append(proc.Run(t, proc.Options{Program: proc.Valkey}).Must(t, "ACL", "CAT").Strings(), "bloom", "cuckoo")
	if got := s.Must(t, "ACL", "CAT").Strings(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestValkeysCheckerReadsPastAFilter(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	churn(t, s, "")
	s.Must(t, "SAVE")
	if out, err := exec.Command(proc.Tool(t, "valkey-check-rdb"), filepath.Join(s.Dir, "dump.rdb")).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestValkeyRefusesAFilterByName(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	s.Must(t, "BF.ADD", "bloom", "item")
	s.Must(t, "SAVE")
	valkey := proc.Prepare(t, proc.Options{Program: proc.Valkey, Dir: s.Dir})
	if err := valkey.Restart(); err == nil || !strings.Contains(valkey.Log(), "shoal--bf") {
		t.Errorf("it started with %v, and logged:\n%s", err, valkey.Log())
	}
}
