package monitoring_test

import (
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/tool"
)

// names returns, in order and once each, what the pattern's first group matches.
func names(pattern, text string) []string {
	found := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	return slices.Sorted(maps.Keys(found))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(inCheckout(t, path))
	rig.Check(t, err)
	return string(text)
}

func TestTheManualAndTheRulesNameTheSeriesThatAreServed(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 1, HTTP: true})
	standby := rig.Run(t, rig.Options{Masters: 1, HTTP: true}).Nodes[0]
	tool.Start(t, "follow", c.Nodes[0].Addr(), standby.Addr())
	var master, others string
	proc.Eventually(t, "both clusters show the lag", func() error {
		master, others = exposition(t, c.Nodes[0].Server), exposition(t, c.Nodes[1].Server)+exposition(t, standby.Server)
		if !strings.Contains(master, `shoal_follower_lag_seconds{kind="standby"`) || !strings.Contains(others, "shoal_standby_lag_seconds") {
			return errors.New("not yet")
		}
		return nil
	})
	served := names(`# TYPE shoal_(\w+)`, master+others+"# TYPE shoal_tls_certificate_expiry_timestamp_seconds")

	manual, rules := read(t, "docs/monitoring.md"), read(t, "deploy/prometheus/alerts.yml")
	if diff := cmp.Diff(served, names("`shoal_(\\w+)[`{]", manual)); diff != "" {
		t.Errorf("series served (-) and in the manual (+):\n%s", diff)
	}
	for _, name := range names(`\bshoal_(\w+?)(?:_bucket)?\b`, rules) {
		if !slices.Contains(served, name) {
			t.Errorf("the rules read shoal_%s, which is not served", name)
		}
	}
	alerts := names(`alert: Shoal(\w+)`, rules)
	if diff := cmp.Diff(alerts, names(`alertname="Shoal(\w+)`, read(t, "deploy/prometheus/alerts_test.yml"))); diff != "" {
		t.Errorf("alerts (-) and their tests (+):\n%s", diff)
	}

	promtool(t, master, "check", "metrics")
}
