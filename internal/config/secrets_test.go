package config

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// secretNames goes by the look of a name, so that a new secret cannot be left unmarked.
func secretNames(t *testing.T) (names []string) {
	for name, s := range byName() {
		if regexp.MustCompile(`pass|secret|auth$`).MatchString(name) && s.value.syntax != "yes, no" {
			if names = append(names, name); !s.value.secret {
				t.Errorf("%s is not marked as a secret", name)
			}
		}
	}
	return names
}

func TestOnlyItsOwnNameShowsASecret(t *testing.T) {
	for _, name := range secretNames(t) {
		store := load(t, nil, "--"+name, "hunter2")
		expect(t, store, name, "hunter2")
		if slices.ContainsFunc(store.Get("*", name+"*", "?"+name[1:]), func(p Pair) bool { return p.Value == "hunter2" }) {
			t.Errorf("a wildcard shows %s", name)
		}
	}
}

func TestNoMistakeShowsASecretOrDropsIt(t *testing.T) {
	for _, name := range secretNames(t) {
		for _, line := range []string{
			"N=hunter2", "N:hunter2", "Nhunter2", `N"hunter2"`, "N\u00a0hunter2", "N = hunter2", "N my hunter2", `N "hunter2`,
			`"N hunter2"`, "xN=hunter2", "#N\nhunter2", "user a on\n>hunter2 ~*", "daemonize no N hunter2", "bind 127.0.0.1 N=hunter2",
		} {
			line = strings.ReplaceAll(line, "N", name)
			if _, err := Load([]string{writeFile(t, line)}, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v", line, err)
			}
		}
		for _, flags := range []string{"--N hunter2", "--N:hunter2", "--N|--hunter2", "--N|my|hunter2", "--daemonize|no|-N|hunter2", "--daemonize|no|—N|hunter2"} {
			flags = strings.ReplaceAll(flags, "N", name)
			if _, err := Load(strings.Split(flags, "|"), nil); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v", flags, err)
			}
		}
		for _, pairs := range [][]Pair{{{name + "=hunter2", "x"}}, {{name, "my"}, {"hunter2", "x"}}} {
			if err := load(t, nil).Set(pairs...); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v", pairs, err)
			}
		}
	}
}

func TestAnEmptyVariableTakesNoPasswordAway(t *testing.T) {
	_, err := Load([]string{writeFile(t, "requirepass x")}, []string{"SHOAL_REQUIREPASS="})
	if err == nil || !strings.Contains(err.Error(), "SHOAL_REQUIREPASS is empty") {
		t.Errorf("got %v", err)
	}
	load(t, []string{"SHOAL_REQUIREPASS="})
}

func TestThePackagesPlaceholdersStayOnLoopback(t *testing.T) {
	packaged, err := os.ReadFile("../../deploy/debian/shoal.conf")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"requirepass", "cluster-secret"} {
		args := []string{writeFile(t, strings.Replace(string(packaged), "#"+name, name, 1)), "--dir", "."}
		load(t, nil, args...)
		if _, err := Load(append(args, "--bind", "*"), nil); err == nil || !strings.Contains(err.Error(), name+" is still the example's CHANGE-ME") {
			t.Errorf("%s: got %v", name, err)
		}
		if load(t, nil, "--bind", "-::*").Set(Pair{name, "CHANGE-ME"}) == nil {
			t.Errorf("CONFIG SET took the placeholder for %s", name)
		}
	}
}

func TestRewriteShowsOtherUsersOfTheHostNoSecret(t *testing.T) {
	store := load(t, nil, writeFile(t, ""))
	if err := os.Chmod(store.File(), 0o644); err != nil {
		t.Fatal(err)
	}
	for i, want := range []os.FileMode{0o644, 0o640} {
		rewrite(t, store, nil, []Pair{{"timeout", "1"}, {"requirepass", "x"}}[i])
		if info, err := os.Stat(store.File()); err != nil || info.Mode().Perm() != want {
			t.Errorf("the file is %v, want %v: %v", info.Mode(), want, err)
		}
	}
}

// everyName asks for what "*" does, and for the secrets.
func everyName() []string { return slices.Collect(maps.Keys(byName())) }
