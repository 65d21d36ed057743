package config

import (
	"errors"
	"slices"
	"testing"
	"time"
)

func TestEachNameIsUsedOnce(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range table() {
		for _, name := range s.names() {
			if seen[name] {
				t.Errorf("%s names two settings", name)
			}
			seen[name] = true
		}
	}
}

func TestGet(t *testing.T) {
	got := load(t, nil).Get("HASH-max-*-value", "port", "por?", "user", "nothing")
	want := []Pair{{"hash-max-listpack-value", "64"}, {"hash-max-ziplist-value", "64"}, {"port", "6379"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSetIsAllOrNothing(t *testing.T) {
	const failed = "CONFIG SET failed (possibly related to argument "
	store := load(t, nil)
	store.Check(func(_, next *Settings) error {
		if next.MaxClients == 13 {
			return errors.New("unlucky")
		}
		return nil
	})
	store.Watch(func(_, _ *Settings) { t.Error("a watcher heard of a refused change") })
	before := store.Get("*")
	for bad, want := range map[Pair]string{
		{"nope", "1"}:                  "Unknown option or number of arguments for CONFIG SET - 'nope'",
		{"tcp-backlog", "1"}:           failed + "'tcp-backlog') - can't set immutable config",
		{"dir", "/"}:                   failed + "'dir') - can't set protected config",
		{"HZ", "1"}:                    failed + "'HZ') - duplicate parameter",
		{"timeout", "-1"}:              failed + "'timeout') - argument must be between 0 and 2147483647 inclusive",
		{"save", "1"}:                  failed + "'save') - Invalid save parameters",
		{"tls-auth-clients-user", "x"}: failed + "'tls-auth-clients-user') - " + errCannotHonour.Error(),
		{"maxclients", "13"}:           failed + "'hz') - unlucky",
	} {
		if err := store.Set(Pair{"hz", "50"}, Pair{"tcp-keepalive", "5"}, bad); err == nil || err.Error() != want {
			t.Errorf("Set(%v) = %v, want %s", bad, err, want)
		}
	}
	if !slices.Equal(before, store.Get("*")) {
		t.Error("a refused Set changed a setting")
	}
}

func TestSetPublishesThenTells(t *testing.T) {
	store := load(t, nil)
	first, told := store.Current(), 0
	store.Watch(func(old, next *Settings) {
		if told++; old != first || next != store.Current() {
			t.Error("the watcher got the wrong settings")
		}
	})
	if err := store.Set(Pair{"Timeout", "7"}); err != nil {
		t.Fatal(err)
	}
	store.Record(func(s *Settings) { s.ReplicaOf = Endpoint{"a", 1} })
	if told != 1 || first.Timeout != 0 || store.Current().Timeout != 7*time.Second {
		t.Errorf("told %d times; timeout was %v, is %v", told, first.Timeout, store.Current().Timeout)
	}
	expect(t, store, "slaveof", "a 1")
}
