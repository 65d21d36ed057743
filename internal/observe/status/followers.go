package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/internal/observe/followers"
	"shoal/internal/wire/remote"
)

const (
	// behindAfter is the lag from which a follower is reported.
	behindAfter = 30 * time.Second
	// silentAfter is how long a follower may go without a report and still count as running.
	silentAfter = 5 * followers.Interval
)

// Follower is a tool that follows the cluster's changes or, of the kind "source", that feeds it as a standby.
type Follower struct {
	Kind followers.Kind `json:"kind"`
	Name string         `json:"name"`
	// Copying says that it has no whole moment. LagMillis is then counted from the last one, if any.
	Copying   bool  `json:"copying"`
	LagMillis int64 `json:"lag_ms"`
	// SilentMillis is the time since it last reported.
	SilentMillis int64 `json:"silent_ms"`
	// Promoting, for a source, says that a promotion has begun.
	Promoting bool `json:"promoting,omitempty"`
	// Fenced, for a source, says that a follow has stopped the clients' writes, and has not named the source yet.
	Fenced bool `json:"fenced,omitempty"`
}

func parseFollowers(info remote.Info) (all []Follower) {
	add := func(field string) bool {
		kind := followers.Kind(info.Subfield(field, "kind"))
		if kind != "" {
			all = append(all, Follower{
				Kind: kind, Name: info.Subfield(field, "name"), Copying: info.Subfield(field, "state") == "copying",
				LagMillis: number(info.Subfield(field, "lag_ms")), SilentMillis: number(info.Subfield(field, "silent_ms")),
				Promoting: kind == followers.Source && info.Field("shoal_standby") == "promoting",
				Fenced:    kind == followers.Source && info.Field("shoal_standby") == "fenced",
			})
		}
		return kind != ""
	}
	add("shoal_standby_feed")
	for i := 0; add("shoal_follower" + strconv.Itoa(i)); i++ {
	}
	return all
}

// joinFollowers takes the word of the node that has heard each last. One that has heard
// nothing since it started knows only the least that the lag can be, so then the highest counts.
func (r *Report) joinFollowers() (all []Follower) {
	for _, node := range r.Nodes() {
		if !node.Up() {
			continue
		}
		for _, f := range node.Facts.Followers {
			i := slices.IndexFunc(all, func(known Follower) bool { return known.Kind == f.Kind && known.Name == f.Name })
			switch {
			case i < 0:
				all = append(all, f)
			case f.silent() && all[i].silent() && f.Kind == followers.Source:
				all[i] = slices.MaxFunc([]Follower{all[i], f}, func(a, b Follower) int { return cmp.Compare(a.LagMillis, b.LagMillis) })
			case f.SilentMillis < all[i].SilentMillis:
				all[i] = f
			}
		}
	}
	slices.SortFunc(all, func(a, b Follower) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return all
}

// IsStandby reports whether the cluster follows another, and so refuses clients' writes.
func (r *Report) IsStandby() bool {
	return slices.ContainsFunc(r.Followers, func(f Follower) bool { return f.Kind == followers.Source })
}

func (f Follower) silent() bool { return f.SilentMillis >= silentAfter.Milliseconds() }

func spellMillis(millis int64) string {
	d := time.Duration(millis) * time.Millisecond
	if d >= 10*time.Second {
		d = d.Round(time.Second)
	}
	return d.String()
}

func (f Follower) title() string {
	switch f.Kind {
	case followers.Source:
		return "This standby of " + f.Name
	case followers.Changes:
		return "The reader of changes " + f.Name
	case followers.Standby, followers.Backup:
	}
	return fmt.Sprintf("The %s %s", f.Kind, f.Name)
}

func (f Follower) describe() string {
	if f.Fenced {
		return "A follow has begun to make this cluster a standby, and not ended. It takes no writes."
	}
	text := fmt.Sprintf("%s is %s behind", f.title(), spellMillis(f.LagMillis))
	switch {
	case f.silent():
		text += ", and its tool has been silent for " + spellMillis(f.SilentMillis)
	case f.Copying:
		text += ", and is copying"
	}
	return text + "."
}

func (r *Report) writeFollowers(text *strings.Builder) {
	if len(r.Followers) > 0 {
		text.WriteByte('\n')
	}
	for _, f := range r.Followers {
		fmt.Fprintln(text, plain(f.describe()))
	}
}

func (a *Assessment) checkFollowers() {
	for _, f := range a.Followers {
		command := cmp.Or(map[followers.Kind]string{followers.Backup: "backup --follow", followers.Changes: "changes"}[f.Kind], "follow")
		grade, advice := Warning, "Read the output of its "+command+", which says what it waits for."
		switch {
		case f.Promoting:
			a.add(Critical, "promotion-open", nil, "A promotion of this standby has begun, and not ended. It takes no writes, from clients or from its source.",
				"Run "+tool("promote", a.Source)+".")
			continue
		case f.Fenced:
			grade, advice = Critical, "If that follow was interrupted, run it again. To take writes instead, run "+tool("promote", a.Source)+"."
		case f.LagMillis < behindAfter.Milliseconds():
			continue
		case f.Kind == followers.Changes, f.Copying && !f.silent():
			grade = Notice
		case f.silent() && f.Kind == followers.Source:
			advice = "Run " + tool("follow", f.Name, a.Source) + " again. If the source is gone for good, run " + tool("promote", a.Source) + "."
		case f.silent():
			advice = "Start its " + command + " again. If it is no longer wanted, run " + tool("forget-follower", a.Source, shellWord(f.Name)) + "."
		}
		a.add(grade, "follower-behind", nil, f.describe(), advice)
	}
}
