package config

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOnlySettingsThatDescribeNoNodeAreShared(t *testing.T) {
	for _, name := range slices.Concat(ownSettings, alikeSettings) {
		if Name(name) != name || Shareable(name) {
			t.Errorf("%s is no setting's usual name, or can be shared", name)
		}
	}
	for name := range Defaults().Comparable() {
		s := lookup(name)
		if s.value.secret || strings.Contains(name, "announce") || slices.Contains([]string{"path", "file name", "address"}, s.value.syntax) {
			t.Errorf("%s would be shown and compared; add it to ownSettings", name)
		}
	}
}

func TestARewrittenFileOverrulesOnlyWhatHasNotChangedSince(t *testing.T) {
	path := writeFile(t, "")
	environ, flags := []string{"SHOAL_TIMEOUT=1", "SHOAL_USER=app on >old"}, []string{path, "--requirepass", "old", "--maxclients", "1"}
	store := load(t, environ, flags...)
	if err := store.Set(Pairs(strings.Fields("timeout 2 requirepass new maxclients 2"))...); err != nil {
		t.Fatal(err)
	}
	want := func(store *Store, wanted string) {
		t.Helper()
		s := store.Current()
		if got := strings.Join([]string{s.Text("timeout"), s.RequirePass, s.Text("maxclients"), strings.Join(s.Users[0].Words, " ")}, " "); got != wanted || len(s.Users) != 1 {
			t.Fatalf("got %q and %d users, want %q", got, len(s.Users), wanted)
		}
	}
	for range 2 {
		if err := store.Rewrite([]string{"user app on >new"}); err != nil {
			t.Fatal(err)
		}
		store = load(t, environ, flags...)
		want(store, "2 new 1 app on >new")
	}
	if content, err := os.ReadFile(path); err != nil || strings.Contains(string(content), "old") {
		t.Errorf("got %s and %v", content, err)
	}
	want(load(t, []string{"SHOAL_TIMEOUT=3", "SHOAL_USER=app on >newer"}, path, "--requirepass", "newer"), "3 newer 1 app on >newer")
}
