package acl

import (
	"strings"
	"testing"
)

func TestMergeTakesOnlyWhatTheFileChanged(t *testing.T) {
	// Each is "login / hashes / permissions". The hash "old" has been withdrawn.
	spell := func(short string) string {
		if short == "" {
			return ""
		}
		parts := strings.Split(short, "/")
		return strings.Join(strings.Fields(parts[0]+" sanitize-payload "+parts[1]+" "+parts[2]), " ")
	}
	for _, c := range []struct {
		why, was, now, stored, want string
		whole                       bool
	}{
		{"a new user", "", "on/#a/+get", "", "on/#a/+get", true},
		{"a line for a user that a command made", "", "on/#a/+get", "off/#b/+set", "on/#a/+get", true},
		{"a deleted line", "on/#a/+get", "", "on/#b/+get", "", true},
		{"a new password", "on/#a/+get", "on/#b/+get", "off/#c/+set", "off/#b/+set", true},
		{"a new command beside a rotated password", "on/#old/+get", "on/#old/+set", "on/#b/+get", "on/#b/+set", true},
		{"a late rotation", "on/#a/+get", "on/#old/+get", "on/#b/+get", "on/#b/+get", false},
		{"one more password beside a rotated one", "on/#old/+get", "on/#old #c/+get", "on/#b/+get", "on/#b #c/+get", false},
		{"a password that a command brought back", "on/#a/+get", "on/#old/+get", "on/#old #a/+get", "on/#old/+get", true},
		{"a new command for a user that got a password", "on nopass//+get", "on nopass//+set", "on/#b/+get", "on/#b/+set", true},
		{"a new command for a deleted user", "on nopass//+get", "on nopass//+set", "", "", false},
		{"a deleted user with its old password", "", "on/#old/+get", "", "", false},
		{"a deleted user with a new password", "on/#old/+get", "on/#b/+get", "", "on/#b/+get", true},
		{"turning off", "on/#old/+get", "off/#old/+get", "on/#b/+set", "off/#b/+set", true},
	} {
		got, whole := Merge(spell(c.was), spell(c.now), spell(c.stored), func(hash string) bool { return hash == "old" })
		if got != spell(c.want) || whole != c.whole {
			t.Errorf("%s: got %q, %v; want %q, %v", c.why, got, whole, spell(c.want), c.whole)
		}
	}
}

func TestAnInvisibleCharacterIsNamed(t *testing.T) {
	if _, err := Parse(strings.NewReader("user\u00a0app on"), "users.acl"); err == nil || !strings.Contains(err.Error(), "U+00A0") {
		t.Errorf("got %v", err)
	}
}

func TestDefinitionsMeanTheSameOnAnotherNode(t *testing.T) {
	from, to := NewUsers(), NewUsers()
	from.Catalog.Commands = []Command{{Name: "get"}, {Name: "recent"}}
	to.Catalog.Commands = from.Catalog.Commands[:1]
	to.GrantAllChannels(true)
	for name, rules := range map[string]string{"a": "on >x >y skip-sanitize-payload ~\xff +get (%R~k db=1)", "b": "on nopass +recent"} {
		if err := from.Set(name, strings.Split(rules, " ")...); err != nil {
			t.Fatal(err)
		}
	}
	want := from.Definitions()
	unreadable := to.Adopt(want)
	if got := to.Definitions()["a"]; got != want["a"] || Split(got).String() != got {
		t.Errorf("got %q, want %q", got, want["a"])
	}
	if len(unreadable) != 1 || unreadable["b"] == nil || to.Authenticate("b", nil) != nil {
		t.Errorf("a user with an unknown command: %v", unreadable)
	}
}
