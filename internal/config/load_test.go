package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"shoal/internal/base/words"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "redis.conf")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, environ []string, args ...string) *Store {
	t.Helper()
	store, err := Load(args, environ)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func expect(t *testing.T, store *Store, name, want string) {
	t.Helper()
	if got := store.Get(name); len(got) != 1 || got[0].Value != want {
		t.Errorf("%s = %q, want %q", name, got, want)
	}
}

func TestFlagsBeatEnvironmentBeatsFile(t *testing.T) {
	file := writeFile(t, "port 1\nmaxclients 1\ntimeout 1\n")
	s := load(t, []string{"SHOAL_PORT=2", "SHOAL_MAXCLIENTS=2", "SHOAL_PROTECTED_MODE=no", "PORT=9"},
		file, "--port", "4", "--port=3").Current()
	if s.Port != 3 || s.MaxClients != 2 || s.Timeout != time.Second || s.ProtectedMode {
		t.Errorf("got %+v", s.Network)
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ file, flags, name, want string }{
		{"save 1 2\nsave 3 4", "", "save", "1 2 3 4"},
		{"save 1 2\nsave \"\"\nsave 3 4", "", "save", "3 4"},
		{"save 1 2", "--save", "save", ""},
		{"save 1 2", "--save 3 4 --save 5 6", "save", "5 6"},
		{"", "--slaveof localhost 6380 --port 1", "replicaof", "localhost 6380"},
		{"", "--bind * -::*", "bind", "* -::*"},
		{"REPL-BACKLOG-SIZE 2MB", "", "repl-backlog-size", "2097152"},
		{"repl-backlog-size 2k", "", "repl-backlog-size", "2000"},
		{"appendfsync Always", "", "appendfsync", "always"},
		{`logfile "a \"b\"\x41\t#"`, "", "logfile", "a \"b\"A\t#"},
		{`logfile 'it\'s \n'`, "", "logfile", `it's \n`},
		{"requirepass \"\"\ntls-port 0", "", "tls-port", "0"},
		{
			"client-output-buffer-limit replica 1 2 3", "--client-output-buffer-limit pubsub 1kb 5 6",
			"client-output-buffer-limit", "normal 0 0 0 slave 1 2 3 pubsub 1024 5 6",
		},
	} {
		expect(t, load(t, nil, append([]string{writeFile(t, c.file)}, strings.Fields(c.flags)...)...), c.name, c.want)
	}
}

func TestStockFileLoadsHoweverItWasSaved(t *testing.T) {
	content, err := os.ReadFile("testdata/stock.conf")
	if err != nil {
		t.Fatal(err)
	}
	clean := string(content)
	want := load(t, nil, writeFile(t, clean))
	if !slices.Contains(want.Ignored(), "hz") || slices.Contains(want.Ignored(), "port") {
		t.Errorf("ignored = %v", want.Ignored())
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, variant := range map[string]string{
		"CRLF":   strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":     strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":    "\ufeff" + clean,
		"UTF-16": utf16,
		"blanks": strings.ReplaceAll(clean, "\n", " \n\n\t"),
	} {
		if diff := cmp.Diff(want.Get(everyName()...), load(t, nil, writeFile(t, variant)).Get(everyName()...)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestInclude(t *testing.T) {
	inner := writeFile(t, "port 2\ntimeout 2\n")
	pattern := filepath.Join(filepath.Dir(inner), "*.conf")
	store := load(t, nil, writeFile(t, "port 1\ninclude "+pattern+"\ntimeout 3\n"))
	expect(t, store, "port", "2")
	expect(t, store, "timeout", "3")

	if err := os.WriteFile(inner, []byte("include "+inner), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load([]string{inner}, nil); err == nil || !strings.Contains(err.Error(), "include itself") {
		t.Errorf("a file that includes itself: %v", err)
	}
}

func TestBadSettingsNameTheirPlace(t *testing.T) {
	for _, c := range []struct{ file, flags, environ, want string }{
		{file: "# c\r\n\r\nprot 1", want: `redis.conf, line 3: unknown setting "prot"`},
		{file: "port 70000", want: "line 1: port: argument must be between 0 and 65535"},
		{file: "port 1 # note", want: "line 1: if a comment starts"},
		{file: `logfile "a`, want: "line 1: unbalanced quotes"},
		{file: "include missing.conf", want: "line 1: include: open missing.conf"},
		{file: "dbfilename ../a", want: "can't be a path"},
		{file: "proto-max-bulk-len 99999999999gb", want: "must be a memory value"},
		{file: "tls-auth-clients-user CN", want: "line 1: tls-auth-clients-user: this security setting"},
		{file: strings.Repeat("#\n", maxFileBytes), want: "too large"},
		{flags: "--tls-auth-clients-user CN", want: "flag --tls-auth-clients-user: tls-auth-clients-user: this security setting"},
		{file: "tls-protocols TLSv1.1 TLSv1.2", want: "line 1: tls-protocols: argument must be TLSv1.2"},
		{file: "tls-ciphers HIGH:!AES128", want: `line 1: tls-ciphers: "!AES128" is not supported`},
		{file: "tls-ciphers RC4-MD5", want: "line 1: tls-ciphers: argument names no supported cipher"},
		{file: "tls-ciphersuites TLS_AES_256_GCM_SHA384", want: "line 1: tls-ciphersuites: the ciphers of TLS 1.3 cannot be restricted"},
		{flags: "--appendonly true", want: "flag --appendonly: appendonly: argument must be 'yes' or 'no'"},
		{flags: "--dir missing", want: "dir: stat missing"},
		{flags: "second.conf", want: "at most one settings file"},
		{environ: "SHOAL_PORT=x", want: "SHOAL_PORT: port: argument couldn't be parsed"},
	} {
		_, err := Load(append([]string{writeFile(t, c.file)}, strings.Fields(c.flags)...), strings.Fields(c.environ))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestUnknownVariableIsReported(t *testing.T) {
	if got := load(t, []string{"SHOAL_SERVICE_HOST=x"}).Ignored(); !slices.Equal(got, []string{"SHOAL_SERVICE_HOST"}) {
		t.Errorf("ignored = %v", got)
	}
}

// Whatever a line is accepted with must read back as text that means the same.
func FuzzLine(f *testing.F) {
	for _, line := range []string{"save 1 2", `logfile "a\x41\n"`, "client-output-buffer-limit normal 1k 0 0", "slaveof 'a' 1"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		parts, err := words.Split(line)
		if err != nil || len(parts) == 0 || lookup(parts[0]) == nil {
			return
		}
		s, settings := lookup(parts[0]), Defaults()
		if s.assign(settings, strings.Join(parts[1:], " ")) != nil {
			return
		}
		first := s.value.format(settings)
		if err := s.value.parse(settings, first); err != nil || s.value.format(settings) != first {
			t.Errorf("%q reads back as %q: %v", first, s.value.format(settings), err)
		}
	})
}
