package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/certs"
	"shoal/internal/wire/certs/certstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve listens on a port that the system picks.
func serve(t *testing.T, change func(*config.Settings)) (*Server, *engine.Engine) {
	t.Helper()
	run := func(*engine.Call) error { return nil }
	e := enginetest.NewEngine(t, &engine.Spec{Name: "INFO", Arity: -1, Run: run}, &engine.Spec{
		Name: "CONFIG", Arity: -2, Subcommands: []*engine.Spec{{Name: "SET", Arity: -4, Run: run}},
	})
	e.Settings.Record(change)
	logger := slog.New(slog.DiscardHandler)
	certificates, err := certs.Open(e.Settings, logger)
	ensure.NoError(t, err)
	routes := append(Probes(func(context.Context) error { return errors.New("loading") }, nil), Route{
		Pattern: "/page", Needs: []string{"INFO"}, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !May(r, "CONFIG SET a b") || May(r, "NOSUCH") {
				w.WriteHeader(http.StatusPartialContent)
			}
		}),
	})
	s, err := Listen(Options{Settings: e.Settings, Certs: certificates, Guard: ACL{e}, Logger: logger, Routes: append(routes, Profiles(e.Settings)...)})
	ensure.NoError(t, err)
	s.Serve()
	t.Cleanup(func() { ensure.NoError(t, s.Close()) })
	return s, e
}

func TestWhoMayReadWhat(t *testing.T) {
	const remote = "192.0.2.1:9"
	for name, c := range map[string]struct {
		defaultRules, login, host, from, path, method string
		change                                        func(*config.Settings)
		want                                          int
	}{
		"no password":                    {want: 200},
		"only reading":                   {method: "POST", want: 405},
		"IPv6":                           {host: "[::1]:80", from: "[::1]:9", want: 200},
		"localhost":                      {host: "LocalHost.:80", want: 200},
		"a foreign name":                 {host: "localhost.example.com", want: 403},
		"a foreign name, any password":   {host: "example.com", login: "default:x", want: 403},
		"a foreign name, an open user":   {defaultRules: ">pw", host: "example.com", login: "open:x", want: 403},
		"a foreign name, a password":     {defaultRules: ">pw", host: "example.com", login: ":pw", want: 200},
		"an allowed name":                {host: "Node.example:80", change: func(s *config.Settings) { s.HTTPAllowedHosts = "a node.example" }, want: 200},
		"a probe by any name":            {host: "example.com", path: "/healthz", want: 200},
		"protected mode":                 {from: remote, want: 403},
		"protected mode, a probe":        {from: remote, path: "/healthz", want: 403},
		"protected mode off":             {from: remote, change: func(s *config.Settings) { s.ProtectedMode = false }, want: 200},
		"remote, a password":             {defaultRules: ">pw", from: remote, login: "default:pw", want: 200},
		"the password left out":          {defaultRules: ">pw", want: 401},
		"a wrong password":               {defaultRules: ">pw", login: "default:no", want: 401},
		"probes take no password":        {defaultRules: ">pw", path: "/readyz", want: 503},
		"the default user is off":        {defaultRules: "off", want: 401},
		"the default user may not":       {defaultRules: "-info", want: 401},
		"a user who may see part":        {login: "watcher:a:b", want: 206},
		"a user who may not":             {login: "app:pw", want: 403},
		"profiles are off":               {path: "/debug/pprof/heap", want: 404},
		"a profile":                      {path: "/debug/pprof/heap", change: profiling, want: 200},
		"a profile, as a watcher":        {path: "/debug/pprof/heap", change: profiling, login: "watcher:a:b", want: 403},
		"a profile without end":          {path: "/debug/pprof/profile?seconds=301", change: profiling, want: 400},
		"the command line is no profile": {path: "/debug/pprof/cmdline", change: profiling, want: 404},
	} {
		t.Run(name, func(t *testing.T) {
			s, e := serve(t, func(s *config.Settings) {
				if c.change != nil {
					c.change(s)
				}
			})
			ensure.NoError(t, errors.Join(
				e.Users.Set("default", strings.Fields(c.defaultRules)...), e.Users.Set("open", "on", "nopass", "+@all"),
				e.Users.Set("watcher", "on", ">a:b", "+info"), e.Users.Set("app", "on", ">pw", "+@all", "-info"),
			))
			r, w := httptest.NewRequestWithContext(t.Context(), c.method, cmp.Or(c.path, "/page"), nil), httptest.NewRecorder()
			r.Host, r.RemoteAddr = cmp.Or(c.host, "127.0.0.1:80"), cmp.Or(c.from, "127.0.0.1:9")
			if user, password, given := strings.Cut(c.login, ":"); given {
				r.SetBasicAuth(user, password)
			}
			if s.http.Handler.ServeHTTP(w, r); w.Code != c.want || (w.Header().Get("WWW-Authenticate") != "") != (c.want == 401) {
				t.Errorf("got %d %q with %v, want %d", w.Code, w.Body, w.Header(), c.want)
			}
			if logged := e.Refusals.Total(acl.DeniedLogin); (logged == 1) != (c.login == "default:no") {
				t.Errorf("the ACL LOG has %d failed logins", logged)
			}
		})
	}
}

func profiling(s *config.Settings) { s.HTTPPprof = true }

func get(t *testing.T, transport *http.Transport, url string) int {
	t.Helper()
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get(url)
	ensure.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestSilentConnectionsGiveWayToAProbe(t *testing.T) {
	s, _ := serve(t, func(*config.Settings) {})
	address, silent := s.listeners[0].Addr().String(), make([]net.Conn, maxConnections)
	for i := range silent {
		conn, err := net.Dial("tcp", address)
		ensure.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		silent[i] = conn
	}
	if got := get(t, new(http.Transport), "http://"+address+"/healthz"); got != 200 {
		t.Errorf("the probe got %d", got)
	}
	ensure.NoError(t, silent[0].SetDeadline(time.Now().Add(readTimeout/2)))
	if _, err := silent[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection read %v, want its end", err)
	}
}

func TestOnlyProbesNeedNoCertificate(t *testing.T) {
	id := certstest.New(t).Issue("node")
	s, _ := serve(t, func(s *config.Settings) {
		s.TLSPort, s.TLSCACertFile, s.TLSServer = 1, id.CAFile, config.KeyPair{CertFile: id.CertFile, KeyFile: id.KeyFile}
	})
	address, known, unknown := s.listeners[0].Addr().String(), &http.Transport{TLSClientConfig: id.Client()}, &http.Transport{TLSClientConfig: id.Client()}
	unknown.TLSClientConfig.Certificates, unknown.TLSClientConfig.GetClientCertificate = nil, nil
	got := [...]int{
		get(t, known, "https://"+address+"/page"), get(t, unknown, "https://"+address+"/page"),
		get(t, unknown, "https://"+address+"/healthz"), get(t, known, "http://"+address+"/page"),
	}
	if want := [...]int{200, 403, 200, 400}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
