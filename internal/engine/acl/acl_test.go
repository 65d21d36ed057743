package acl

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var catalog = Catalog{
	Categories: []string{"read", "write", "admin"},
	Commands: []Command{
		{"get", []string{"read"}}, {"getdel", []string{"write"}}, {"select", nil}, {"publish", nil},
		{"config", nil}, {"config|get", []string{"admin"}}, {"config|set", []string{"admin"}},
	},
}

func newUsers() *Users {
	users := NewUsers()
	users.Catalog = catalog
	return users
}

// request reads "name word...", where r:, w: and rw: mark keys, c: a channel and p: a pattern.
func request(text string) *Request {
	r := &Request{Args: bytes.Fields([]byte(text))}
	r.Command = slices.IndexFunc(catalog.Commands, func(c Command) bool { return c.Name == string(r.Args[0]) })
	for _, arg := range r.Args[1:] {
		mark, name, _ := bytes.Cut(arg, []byte(":"))
		if need, ok := map[string]Access{"r": Read, "w": Write, "rw": Read | Write}[string(mark)]; ok {
			r.Keys, r.Needs, r.Databases = append(r.Keys, name), append(r.Needs, need), []int{0}
		} else if name != nil {
			r.Channels, r.Patterns = append(r.Channels, name), string(mark) == "p"
		}
	}
	return r
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		rules, request string
		want           Reason
	}{
		{"", "get r:a", DeniedCommand},
		{"+get", "get r:a", DeniedKey},
		{"+get ~*", "getdel rw:a", DeniedCommand},
		{"+@READ ~a*", "get r:ab", Allowed},
		{"+@read ~ab*", "get r:a", DeniedKey},
		{`+@read ~a\*`, "get r:ab", DeniedKey},
		{"+@all %R~a %W~a*", "getdel rw:a", DeniedKey},
		{"+@all %R~a %W~a", "getdel rw:a", Allowed},
		{"+@all ~a (+@all ~b)", "get r:a r:b", DeniedKey},
		{"+@all ~a (+get ~b)", "get r:b", Allowed},
		{"+config -config|set", "config|get", Allowed},
		{"+config -config|set", "config|set", DeniedCommand},
		{"+@all -@admin", "config|get", DeniedCommand},
		{"+select|0", "select 0", Allowed},
		{"+select|0", "select 1", DeniedCommand},
		{"+select|0 -select", "select 0", DeniedCommand},
		{"+@all &a*", "publish c:ab", Allowed},
		{"+@all &a*", "publish p:ab*", DeniedChannel},
		{"+@all &a*", "publish p:a*", Allowed},
		{"+@all ~* db=1,2", "get r:a", DeniedDatabase},
		{"+@all ~* db=1,0", "get r:a", Allowed},
	} {
		users := newUsers()
		if err := users.Set("u", strings.Fields(c.rules)...); err != nil {
			t.Fatal(err)
		}
		if got, _ := users.Get("u").Rules().Check(request(c.request)); got != c.want {
			t.Errorf("%q, %q: %q, want %q", c.rules, c.request, got, c.want)
		}
	}
}

func load(users *Users, content string) error {
	definitions, err := Parse(strings.NewReader(content), "users.acl")
	if err != nil {
		return err
	}
	return users.Replace(definitions, "")
}

func saved(t *testing.T, users *Users) string {
	t.Helper()
	var file strings.Builder
	if err := users.Write(&file); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestSavedRulesMeanTheSame(t *testing.T) {
	rules := append(strings.Fields("on off nopass >p <p reset allkeys resetkeys ~a* %R~* %W~* %W~b ~( ~x) &a* &* resetchannels db=1 alldbs resetdbs "+
		"+@all -@all +@read -@read +get -get +get|r:a +config -config +config|set -config|get +@admin -@admin +select|0 -select clearselectors"),
		"(+get ~b)", "(~a) +@all)", "(&b +publish)", "~a\nuser", "+select|a b")
	requests := []string{"get r:a", "get r:b", "getdel rw:b", "select 0", "config|get", "config|set", "publish c:a", "publish c:b"}
	dice := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		before, after := newUsers(), newUsers()
		_ = before.Set("u")
		for range dice.IntN(12) {
			_ = before.Set("u", rules[dice.IntN(len(rules))]) // one that is refused changes nothing
		}
		file := saved(t, before)
		if err := load(after, file); err != nil || saved(t, after) != file {
			t.Fatalf("%s came back as %s: %v", file, saved(t, after), err)
		}
		for _, text := range requests {
			want, _ := before.Get("u").Rules().Check(request(text))
			if got, _ := after.Get("u").Rules().Check(request(text)); got != want {
				t.Fatalf("%s%s: %q after loading, %q before", file, text, got, want)
			}
		}
	}
}

func TestFileVariants(t *testing.T) {
	content, err := os.ReadFile("testdata/users.acl")
	if err != nil {
		t.Fatal(err)
	}
	clean := string(content)
	for name, variant := range map[string]string{
		"clean":    clean,
		"CRLF":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":       strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":      "\ufeff" + clean,
		"UTF-16":   "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"blanks":   "\n# who\n" + strings.NewReplacer("\n", " \n\n\t", " ", " \t").Replace(clean),
		"capitals": strings.NewReplacer("user ", "USER ", " on ", " ON ", "+get", "+GET").Replace(clean),
		"no end":   strings.TrimSpace(clean),
	} {
		users := newUsers()
		if err := load(users, variant); err != nil || saved(t, users) != clean || users.Authenticate("app", []byte("p")) == nil {
			t.Errorf("%s: %v\n%s", name, err, saved(t, users))
		}
	}
}

func TestErrorsChangeNothingAndRepeatNoPassword(t *testing.T) {
	users := newUsers()
	before := saved(t, users)
	for _, rules := range [][]string{{"<hunter2"}, {"#hunter2"}, {"!hunter2"}, {"(>hunter2)"}, {"(>hunter2"}, {"(+nope", ">hunter2)"}} {
		if err := users.Set(DefaultName, append([]string{"off"}, rules...)...); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", rules, err)
		}
	}
	for _, line := range []string{"user b >my hunter2", "hunter2", "user a >hunter2", "user b (+nope >hunter2)"} {
		if err := load(users, "user a\n"+line); err == nil || !strings.HasPrefix(err.Error(), "users.acl:2") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", line, err)
		}
	}
	var many []string
	for i := range maxRules {
		many = append(many, "&"+strconv.Itoa(i))
	}
	if err := users.Set("u", many...); err == nil || !strings.Contains(err.Error(), "at most") {
		t.Errorf("too many rules: %v", err)
	}
	if after := saved(t, users); after != before {
		t.Errorf("the users became %s", after)
	}
}

func TestErrorsInAFileNameTheWord(t *testing.T) {
	for rules, want := range map[string]string{
		"on >hunter2 ~* get":        "operation 'get': Syntax error",
		"on >hunter2 ~* ~more":      "operation '~more': Adding a pattern",
		"on nopass allkey":          "operation 'allkey': Syntax error",
		"on %X~k":                   "operation '%X~k': Syntax error",
		"on nopass (+get k)":        "operation '(+get k)': Syntax error",
		"on nopass (+get ~k":        "operation '(+get': Unmatched",
		"on (+get ~k) hunter2":      "word 4 after the name",
		"on >log on hunter2":        "word 4 after the name",
		"on >my %hunter2":           "word 3 after the name",
		`on nopass +get ">hunter2"`: "word 4 after the name",
	} {
		if err := load(newUsers(), "user u "+rules); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v, want %q", rules, err, want)
		}
	}
}

func TestRemovedUserMayDoNothing(t *testing.T) {
	users := newUsers()
	if err := load(users, "user u on >p ~* &* +@all"); err != nil {
		t.Fatal(err)
	}
	u := users.Authenticate("u", []byte("p"))
	if !u.Unrestricted() || users.Authenticate("u", []byte("q")) != nil {
		t.Fatal("the password does not decide")
	}
	if err := users.Replace(nil, "fallback"); err != nil {
		t.Fatal(err)
	}
	if reason, _ := u.Rules().Check(request("select 0")); !u.Removed() || u.Unrestricted() || reason == Allowed {
		t.Error("the user outlived its removal")
	}
	if users.Anonymous() != nil || users.Authenticate(DefaultName, []byte("fallback")) == nil {
		t.Error("the default user lost its password")
	}
}

func TestLogGroupsAndTrims(t *testing.T) {
	var log Log
	start := time.Now()
	for i, object := range []string{"a", "b", "c", "b"} {
		log.Add(Refusal{Reason: DeniedKey, Object: object}, "", start.Add(time.Duration(i)*time.Second), 2)
	}
	log.Add(Refusal{Reason: DeniedKey, Object: "b"}, "", start.Add(time.Hour), 2)
	got := log.Latest(10)
	if len(got) != 2 || got[0].ID != 3 || got[0].Count != 1 || got[1].ID != 1 || got[1].Count != 2 || log.Total(DeniedKey) != 5 {
		t.Errorf("the log is %+v", got)
	}
}
