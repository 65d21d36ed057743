package certs

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"

	"shoal/internal/config"
	"shoal/internal/wire/certs/certstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path string, text []byte) string {
	t.Helper()
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func open(id *certstest.Identity, flags ...string) (*Store, *config.Store, error) {
	settings := must(config.Load(append(append(id.ServerFlags(), "--tls-port", "1"), flags...), nil))
	store, err := Open(settings, slog.New(slog.DiscardHandler))
	return store, settings, err
}

func mustOpen(t *testing.T, id *certstest.Identity, flags ...string) (*Store, *config.Store) {
	t.Helper()
	store, settings, err := open(id, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return store, settings
}

// meet returns what the client saw, and an error unless both sides were content.
func meet(server, client *tls.Config) (tls.ConnectionState, error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	far := tls.Server(must(listener.Accept()), server)
	served := make(chan error)
	go func() { served <- errors.Join(far.Handshake(), far.Close()) }()
	_, err := io.ReadAll(near)
	_ = near.Close()
	return near.ConnectionState(), errors.Join(err, <-served)
}

func TestWhoIsLetIn(t *testing.T) {
	authority := certstest.New(t)
	id := authority.Issue("server")
	anonymous, stranger := id.Client(), certstest.New(t).Issue("stranger").Client()
	anonymous.GetClientCertificate, stranger.RootCAs = nil, anonymous.RootCAs
	clients := map[string]*tls.Config{
		"trusted": id.Client(), "anonymous": anonymous, "stranger": stranger,
		"expired": authority.IssueUntil("old", time.Now().Add(-time.Hour)).Client(),
	}
	for mode, admitted := range map[string]string{"yes": "trusted", "optional": "trusted anonymous", "no": "trusted anonymous stranger expired"} {
		store, _ := mustOpen(t, id, "--tls-auth-clients", mode)
		for name, client := range clients {
			if _, err := meet(store.Server(), client); (err == nil) != strings.Contains(admitted, name) {
				t.Errorf("tls-auth-clients %s, %s client: %v", mode, name, err)
			}
			if _, err := meet(store.PeerServer(), client); (err == nil) != (name == "trusted") {
				t.Errorf("tls-auth-clients %s, %s peer: %v", mode, name, err)
			}
		}
	}
}

func TestWhichServersAreTrusted(t *testing.T) {
	id := certstest.New(t).Issue("server")
	own, _ := mustOpen(t, id, "--tls-auth-clients", "no")
	foreign, _ := mustOpen(t, certstest.New(t).Issue("stranger"), "--tls-auth-clients", "no")
	for name, c := range map[string]struct {
		client       *tls.Config
		own, foreign bool
	}{
		"a node":             {own.Client(), true, false},
		"--cacert, any name": {must(ClientOptions{CACert: id.CAFile, SNI: "other"}.Config()), true, false},
		"--cacertdir":        {must(ClientOptions{CACertDir: filepath.Dir(id.CAFile)}.Config()), true, false},
		"the system's":       {must(ClientOptions{SNI: "localhost"}.Config()), false, false},
		"--insecure":         {must(ClientOptions{Insecure: true}.Config()), true, true},
	} {
		_, ownErr := meet(own.Server(), c.client)
		_, foreignErr := meet(foreign.Server(), c.client)
		if (ownErr == nil) != c.own || (foreignErr == nil) != c.foreign {
			t.Errorf("%s: own server %v, foreign server %v", name, ownErr, foreignErr)
		}
	}
}

func TestNewCertificates(t *testing.T) {
	authority := certstest.New(t)
	id, second, third := authority.Issue("first"), authority.Issue("second"), authority.Issue("third")
	store, settings := mustOpen(t, id)
	expect := func(name string) {
		t.Helper()
		if got := must(meet(store.Server(), id.Client())).PeerCertificates[0].Subject.CommonName; got != name {
			t.Fatalf("the server shows %s, want %s", got, name)
		}
	}
	samePath := config.Pair{Name: "tls-cert-file", Value: id.CertFile}

	write(t, id.CertFile, must(os.ReadFile(second.CertFile)))
	if settings.Set(samePath) == nil {
		t.Error("a certificate was accepted without its key")
	}
	if err := settings.Set(config.Pair{Name: "maxclients", Value: "5"}); err != nil {
		t.Error("a bad file on disk blocks another setting:", err)
	}
	expect("first")
	write(t, id.KeyFile, must(os.ReadFile(second.KeyFile)))
	if err := settings.Set(samePath, config.Pair{Name: "tls-auto-reload-interval", Value: "60"}); err != nil {
		t.Fatal(err)
	}
	expect("second")

	write(t, id.CertFile, must(os.ReadFile(third.CertFile)))
	store.read = store.read.Add(-time.Minute)
	expect("second")
	write(t, id.KeyFile, must(os.ReadFile(third.KeyFile)))
	expect("second")
	store.read = store.read.Add(-time.Minute)
	expect("third")
}

func TestFilesAsPeopleHaveThem(t *testing.T) {
	authority := certstest.New(t)
	id, expired := authority.Issue("server"), authority.IssueUntil("old", time.Now().Add(-time.Hour))
	file := func(text []byte) string { return write(t, filepath.Join(t.TempDir(), "f"), text) }
	cert, key := must(os.ReadFile(id.CertFile)), must(os.ReadFile(id.KeyFile))
	block, _ := pem.Decode(key)
	modern := file(pem.EncodeToMemory(&pem.Block{
		Type: "ENCRYPTED PRIVATE KEY", Bytes: must(pkcs8.MarshalPrivateKey(must(x509.ParsePKCS8PrivateKey(block.Bytes)), []byte("word"), nil)),
	}))
	legacy := file(pem.EncodeToMemory(must(x509.EncryptPEMBlock(bytes.NewReader(make([]byte, 16)), block.Type, block.Bytes, []byte("word"), x509.PEMCipherAES128)))) //nolint:staticcheck // users have such keys
	both := file([]byte(strings.ReplaceAll("\ufeff"+string(key)+"\n\ufeff"+string(cert), "\n", "\r\n")))
	for _, c := range []struct {
		want  string
		flags []string
	}{
		{"", []string{"--tls-cert-file", both, "--tls-key-file", both}},
		{"", []string{"--dir", filepath.Dir(id.KeyFile), "--tls-key-file", filepath.Base(id.KeyFile)}},
		{"", []string{"--tls-key-file", modern, "--tls-key-file-pass", "word"}},
		{"", []string{"--tls-key-file", legacy, "--tls-key-file-pass", "word"}},
		{"", []string{"--tls-ca-cert-file", "", "--tls-auth-clients", "no"}},
		{"passphrase is missing or wrong", []string{"--tls-key-file", modern}},
		{"is valid only from", expired.ServerFlags()},
		{"does not match", []string{"--tls-key-file", expired.KeyFile}},
		{"both must be given", []string{"--tls-client-cert-file", id.CertFile}},
		{"not a regular file", []string{"--tls-cert-file", t.TempDir()}},
		{"holds no certificate", []string{"--tls-ca-cert-file", id.KeyFile}},
		{"need tls-ca-cert-file", []string{"--tls-ca-cert-file", ""}},
	} {
		if _, _, err := open(id, c.flags...); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %q", c.flags, err, c.want)
		}
	}
}

func TestADamagedEncryptedKeyIsAnError(t *testing.T) {
	block, _ := pem.Decode(must(os.ReadFile(certstest.New(t).Issue("server").KeyFile)))
	key := must(x509.ParsePKCS8PrivateKey(block.Bytes))
	for _, kdf := range []pkcs8.KDFOpts{
		pkcs8.PBKDF2Opts{SaltSize: 8, IterationCount: 1, HMACHash: crypto.SHA256},
		pkcs8.ScryptOpts{SaltSize: 8, CostParameter: 2, BlockSize: 1, ParallelizationParameter: 1},
	} {
		whole := must(pkcs8.MarshalPrivateKey(key, []byte("word"), &pkcs8.Opts{Cipher: pkcs8.AES256CBC, KDFOpts: kdf}))
		refused := 0
		for i := range whole {
			damaged := bytes.Clone(whole)
			damaged[i]-- // among others, each length and each parameter
			if _, err := decrypt(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: damaged}), "word"); err != nil {
				refused++
			}
		}
		// Damage to the key's own numbers shows only beside its certificate.
		if refused < len(whole)/2 {
			t.Errorf("%T: %d of %d damaged keys were refused", kdf, refused, len(whole))
		}
	}
}

func TestVersionsAndCiphers(t *testing.T) {
	id := certstest.New(t).Issue("server")
	old := id.Client()
	old.MaxVersion = tls.VersionTLS12
	store, _ := mustOpen(t, id, "--tls-protocols", "TLSv1.3")
	if _, err := meet(store.Server(), old); err == nil {
		t.Error("TLS 1.2 was allowed")
	}
	for _, list := range []string{"ECDHE-ECDSA-AES256-GCM-SHA384:AES128-SHA", "DEFAULT:!MEDIUM:!ECDHE-ECDSA-AES128-GCM-SHA256:-ECDHE-ECDSA-CHACHA20-POLY1305"} {
		store, _ = mustOpen(t, id, "--tls-protocols", "TLSv1.2", "--tls-ciphers", list)
		if got := must(meet(store.Server(), id.Client())).CipherSuite; got != tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 {
			t.Errorf("%s gave %s", list, tls.CipherSuiteName(got))
		}
	}
}

func TestResumption(t *testing.T) {
	id := certstest.New(t).Issue("server")
	for flags, want := range map[string]bool{"": true, "--tls-session-caching no": false, "--tls-session-cache-timeout 0": false} {
		store, _ := mustOpen(t, id, strings.Fields(flags)...)
		client := id.Client()
		client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		must(meet(store.Server(), client))
		if got := must(meet(store.Server(), client)).DidResume; got != want {
			t.Errorf("%q: resumed %t", flags, got)
		}
	}
}
