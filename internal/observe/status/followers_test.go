package status

import (
	"strings"
	"testing"

	"shoal/internal/wire/remote"
)

// withFollowers assesses a cluster whose nodes each have some lines in INFO.
func withFollowers(infos ...string) Assessment {
	report := &Report{Source: "a:1"}
	for _, info := range infos {
		report.Shards = append(report.Shards, Shard{Master: Node{Facts: &Facts{Followers: parseFollowers(remote.Info(info))}}})
	}
	report.Followers = report.joinFollowers()
	a := Assessment{Report: report}
	a.checkFollowers()
	return a
}

func TestFollowersAreReportedByTheirLag(t *testing.T) {
	const backup, source = "shoal_follower0:kind=backup,name=h:/d,", "shoal_standby:following\r\nshoal_standby_feed:kind=source,name=s:1,"
	for name, test := range map[string]struct {
		infos []string
		grade Grade
		says  string
	}{
		"a node that the tool does not reach": {infos: []string{backup + "state=following,lag_ms=90000,silent_ms=90000", backup + "state=following,lag_ms=80,silent_ms=200"}},
		"a dead backup":                       {[]string{backup + "state=following,lag_ms=90000,silent_ms=89000"}, Warning, "forget-follower a:1 h:/d"},
		"a slow backup":                       {[]string{backup + "state=following,lag_ms=40000,silent_ms=10"}, Warning, "is 40s behind."},
		"a long copy":                         {[]string{source + "state=copying,lag_ms=40000,silent_ms=10"}, Notice, "is copying"},
		"a standby with a restarted node": {
			[]string{source + "state=following,lag_ms=6000,silent_ms=6000", source + "state=following,lag_ms=600000,silent_ms=599000"}, Warning, "is 10m0s behind",
		},
		"an open promotion": {[]string{strings.Replace(source, "following", "promoting", 1) + "state=following,lag_ms=1,silent_ms=1"}, Critical, "promote a:1"},
	} {
		a := withFollowers(test.infos...)
		if len(a.Followers) != 1 || test.grade == "" && len(a.Risks) > 0 {
			t.Errorf("%s: the followers are %+v, and the risks %+v", name, a.Followers, a.Risks)
		} else if test.grade != "" && (len(a.Risks) != 1 || a.Risks[0].Grade != test.grade || !strings.Contains(a.Risks[0].Problem+a.Risks[0].Advice, test.says)) {
			t.Errorf("%s: the risks are %+v, want a %s with %q", name, a.Risks, test.grade, test.says)
		}
	}
}
