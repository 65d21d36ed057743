package monitoring_test

import (
	"net/http"
	"slices"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/internal/wire/certs/certstest"
)

// secured starts a node with mutual TLS, the user for Prometheus that the manual
// gives, and one who may only read keys.
func secured(t *testing.T) (*proc.Server, *certstest.Identity) {
	t.Helper()
	id, s := certstest.New(t).Issue("node"), proc.Prepare(t, proc.Options{})
	s.Args = slices.Concat(id.ServerFlags(), []string{
		"--port", "0", "--tls-port", strconv.Itoa(s.Port), "--requirepass", "admin-secret",
		"--user", "prometheus", "on", ">scrape-secret", "+info",
		"--user", "app", "on", ">app-secret", "~*", "+get",
	})
	s.EnableHTTP()
	t.Cleanup(wire.Guard(s.Addr(), wire.Access{TLS: id.Client(), User: "default", Password: "admin-secret"}))
	rig.Check(t, s.Restart())
	return s, id
}

func TestThePortFollowsTheServersUsersAndTLS(t *testing.T) {
	t.Parallel()
	s, id := secured(t)
	anonymous := id.Client()
	anonymous.GetClientCertificate = nil
	known := &http.Client{Transport: &http.Transport{TLSClientConfig: id.Client()}}
	kubelet := &http.Client{Transport: &http.Transport{TLSClientConfig: anonymous}}
	check := func(client *http.Client, login, path string, status int, part string) {
		t.Helper()
		if err := expect(client, "https://"+login+s.HTTPAddr()+path, status, part); err != nil {
			t.Error(err)
		}
	}
	const admin, scraper = "default:admin-secret@", "prometheus:scrape-secret@"

	check(kubelet, "", "/healthz", http.StatusOK, "ok")
	proc.Eventually(t, "/readyz", func() error { return expect(kubelet, "https://"+s.HTTPAddr()+"/readyz", http.StatusOK, "ok") })
	check(kubelet, admin, "/metrics", http.StatusForbidden, "certificate")
	check(known, "", "/metrics", http.StatusUnauthorized, "password")
	check(known, "prometheus:wrong@", "/metrics", http.StatusUnauthorized, "password")
	check(known, "app:app-secret@", "/metrics", http.StatusForbidden, "INFO")
	check(known, scraper, "/metrics", http.StatusOK, `shoal_acl_denied_total{reason="auth"} 1`)
	check(known, admin, "/metrics", http.StatusOK, "shoal_tls_certificate_expiry_timestamp_seconds")
	rig.Check(t, answers(s, "/metrics", http.StatusBadRequest, "HTTPS"))

	check(known, admin, "/debug/pprof/heap", http.StatusNotFound, "http-pprof")
	s.Must(t, "CONFIG", "SET", "http-pprof", "yes")
	check(known, admin, "/debug/pprof/goroutine?debug=1", http.StatusOK, "shoal/internal/server")
	check(known, scraper, "/debug/pprof/heap", http.StatusForbidden, "CONFIG SET")

	// The connection is still open from before.
	s.Must(t, "ACL", "SETUSER", "prometheus", "off")
	check(known, scraper, "/metrics", http.StatusUnauthorized, "password")
}
