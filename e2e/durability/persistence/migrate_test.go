package persistence_test

import (
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestMigrateBothWays(t *testing.T) {
	eachPeer(t, func(t *testing.T, peer proc.Program) {
		shoal, other := run(t, proc.Shoal), run(t, peer)
		fill(t, shoal, "key:", 3000)
		want := digest(t, shoal)
		keys := shoal.Must(t, "KEYS", "*").Strings()
		for _, way := range [][2]*proc.Server{{shoal, other}, {other, shoal}} {
			from, to := way[0], way[1]
			from.Must(t, append([]string{"MIGRATE", to.Host, port(to), "", "0", "30000", "KEYS"}, keys...)...)
			rig.Check(t, shoal.Restart())
			wantDigest(t, to, want)
			if ttl, _ := to.Must(t, "TTL", "key:1").Int(); from.Must(t, "DBSIZE").Text != "0" || ttl < 90000 || ttl > 100000 {
				t.Fatalf("%v kept keys, or the TTL became %d", from, ttl)
			}
		}
	})
}

func TestMigrateOptions(t *testing.T) {
	shoal, valkey := run(t, proc.Shoal), run(t, proc.Valkey)
	shoal.Must(t, "SET", "key", "1")
	admin := valkey.Connect(t)
	_, err := admin.Pipeline([][]string{{"ACL", "SETUSER", "mover", "on", ">second", "~*", "+@all"}, {"CONFIG", "SET", "requirepass", "first"}})
	rig.Check(t, err)
	migrate := func(database int, options ...string) []string {
		return append([]string{"MIGRATE", valkey.Host, port(valkey), "key", strconv.Itoa(database), "30000"}, options...)
	}
	const refused = "ERR Target instance replied with error: "
	wantError(t, shoal, refused+"NOAUTH", migrate(0)...)
	wantError(t, shoal, refused+"WRONGPASS", migrate(0, "AUTH", "second")...)
	wantError(t, shoal, refused+"ERR DB index", migrate(99, "AUTH", "first")...)
	shoal.Must(t, migrate(2, "COPY", "AUTH", "first")...)
	wantError(t, shoal, refused+"BUSYKEY", migrate(2, "AUTH", "first")...)
	shoal.Must(t, "SET", "key", "2")
	shoal.Must(t, migrate(2, "REPLACE", "AUTH2", "mover", "second")...)
	replies, err := admin.Pipeline([][]string{{"AUTH", "first"}, {"DBSIZE"}, {"SELECT", "2"}, {"GET", "key"}})
	if rig.Check(t, err); replies[1].Text != "0" || replies[3].Text != "2" || shoal.Must(t, migrate(2)...).Text != "NOKEY" {
		t.Errorf("got %v", replies)
	}
}
