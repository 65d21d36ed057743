package config

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// rewrite changes settings and returns the rewritten file, which must give the same at the next start.
func rewrite(t *testing.T, store *Store, environ []string, pairs ...Pair) string {
	t.Helper()
	if err := store.Set(pairs...); err != nil {
		t.Fatal(err)
	}
	if err := store.Rewrite(nil); err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(store.File())
	if err != nil {
		t.Fatal(err)
	}
	next := load(t, environ, store.File()).Get(everyName()...)
	for i, want := range store.Get(everyName()...) {
		if next[i] != want {
			t.Fatalf("the next start has %q, want %q, from:\n%s", next[i], want, content)
		}
	}
	return string(content)
}

func TestRewriteChangesOnlyWhatDiffers(t *testing.T) {
	t.Chdir("/")
	path := writeFile(t, "# Mine\r\ndir /\r\nTimeout 1\r\nrepl-backlog-size 2MB\r\ntimeout 2\r\nslave-priority 5\r\n# End\r\n")
	if err := os.Chmod(path, 0o640); err != nil {
		t.Fatal(err)
	}
	environ := []string{"SHOAL_MASTERAUTH=hunter2"}
	store := load(t, environ, path, "--port", "7000")
	want := "# Mine\r\ndir /\r\nrepl-backlog-size 2MB\r\ntimeout 9\r\nreplica-priority 100\r\n# End\r\n" + rewriteMark + "\r\nport 7000\r\n"
	for range 2 {
		if got := rewrite(t, store, environ, Pair{"timeout", "9"}, Pair{"replica-priority", "100"}); got != want {
			t.Fatalf("got  %q\nwant %q", got, want)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the file is now %v, %v", info.Mode(), err)
	}
}

func TestRewriteOverridesIncludes(t *testing.T) {
	included := writeFile(t, "timeout 5\nsave 1 1\nreplicaof a 1\n")
	store := load(t, nil, writeFile(t, "timeout 1\ninclude "+included+"\n"))
	store.Record(func(s *Settings) { s.ReplicaOf = Defaults().ReplicaOf })
	rewrite(t, store, nil, Pair{"timeout", "0"}, Pair{"save", "2 2"})
	rewrite(t, store, nil, Pair{"save", ""})
}

func TestRewriteKeepsABrokenFile(t *testing.T) {
	store := load(t, nil, writeFile(t, "port 7000\n"))
	if err := os.WriteFile(store.File(), []byte("prot 7000\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := store.Rewrite(nil); err == nil || !strings.Contains(err.Error(), `line 1: unknown setting "prot"`) {
		t.Errorf("got %v", err)
	}
}

func TestNoChangeAtRunTimeNamesAPlaceToWrite(t *testing.T) {
	for _, s := range table() {
		isRead := strings.HasPrefix(s.name, "tls-")
		if slices.Contains([]string{"path", "file name"}, s.value.syntax) && s.change == anyTime && !isRead {
			t.Errorf("CONFIG SET can change %s", s.name)
		}
	}
}

// Whatever CONFIG SET accepts stays one value in the file.
func FuzzRewrite(f *testing.F) {
	for i, text := range []string{"a b", "x\nport 1", `"`, `\x41`, "\xff\u0085", "#", "", "1 1", "KEA"} {
		f.Add(uint16(i), text)
	}
	f.Fuzz(func(t *testing.T, which uint16, text string) {
		store := load(t, nil, writeFile(t, ""))
		_ = store.Set(Pair{table()[int(which)%len(table())].name, text}) // most are refused
		if len(text) <= maxValueBytes {
			rewrite(t, store, nil, Pair{"masterauth", text}, Pair{"oom-score-adj-values", text})
		}
	})
}

func TestRewriteWritesNoFileThatIsTooLargeToLoad(t *testing.T) {
	store := load(t, nil, writeFile(t, "port 7000\n"))
	if err := store.Rewrite([]string{"user u ~" + strings.Repeat("x", maxFileBytes)}); err == nil || !strings.Contains(err.Error(), "aclfile") {
		t.Errorf("got %v", err)
	}
	load(t, nil, store.File())
}
