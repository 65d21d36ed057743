// Package monitoring_test reads the HTTP port as Prometheus and Kubernetes do.
package monitoring_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

var plain = &http.Client{Timeout: proc.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

func standalone(t *testing.T, settings ...string) *proc.Server {
	t.Helper()
	s := proc.Prepare(t, proc.Options{Args: settings})
	s.EnableHTTP()
	rig.Check(t, s.Restart())
	return s
}

func fetch(client *http.Client, url string) (status int, body string, err error) {
	response, err := client.Get(url)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// expect checks the status of a URL, and a part of its body.
func expect(client *http.Client, url string, status int, part string) error {
	got, body, err := fetch(client, url)
	if err == nil && (got != status || !strings.Contains(body, part)) {
		return fmt.Errorf("%s answers %d %.200q, want %d and %q", url, got, body, status, part)
	}
	return err
}

func answers(s *proc.Server, path string, status int, part string) error {
	return expect(plain, "http://"+s.HTTPAddr()+path, status, part)
}

func exposition(t *testing.T, s *proc.Server) string {
	t.Helper()
	status, body, err := fetch(plain, "http://"+s.HTTPAddr()+"/metrics")
	if err != nil || status != http.StatusOK {
		t.Fatalf("/metrics of %s: %d %s %v", s, status, body, err)
	}
	return body
}

// samples go by name and labels, as they are written but without "shoal_".
type samples map[string]float64

func scrape(t *testing.T, s *proc.Server) samples {
	t.Helper()
	all := samples{}
	for line := range strings.Lines(exposition(t, s)) {
		if line, ours := strings.CutPrefix(strings.TrimSpace(line), "shoal_"); ours {
			at := strings.LastIndexByte(line, ' ')
			value, err := strconv.ParseFloat(line[at+1:], 64)
			rig.Check(t, err)
			all[line[:at]] = value
		}
	}
	return all
}

// await waits until one scrape has all those values.
func await(t *testing.T, s *proc.Server, want samples) {
	t.Helper()
	proc.Eventually(t, "the metrics of "+s.String(), func() error {
		got := scrape(t, s)
		for name, value := range want {
			if have, found := got[name]; !found || have != value {
				return fmt.Errorf("%s is %v (present: %v), want %v", name, have, found, value)
			}
		}
		return nil
	})
}

// awaitAbove waits until a series has passed a floor.
func awaitAbove(t *testing.T, s *proc.Server, name string, floor float64) {
	t.Helper()
	proc.Eventually(t, "the metrics of "+s.String(), func() error {
		if got := scrape(t, s)[name]; got <= floor {
			return fmt.Errorf("%s is %v, want over %v", name, got, floor)
		}
		return nil
	})
}
