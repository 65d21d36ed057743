package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// overruleMark starts a comment by which a rewritten file overrules a variable or a flag, for as
// long as that says what it said then. Without it, a restart would bring back a rotated password.
const overruleMark = "# CONFIG REWRITE overrules "

// override is a variable, or a flag with a secret or a user, that the server was started with.
type override struct {
	setting *setting
	// mark is the comment that overrules it.
	mark string
	// text is the value that it gave, unless it was overruled.
	text      string
	overruled bool
}

// addOverride is add for a variable or a flag, unless the file overrules that. Other flags
// than those of secrets and users always win, as in Redis.
func (l *loader) addOverride(to layer, d directive, isFlag bool) error {
	s := lookup(d.name)
	if s == nil || s.name != "user" && (s.value.lines != nil || isFlag && !s.value.secret) {
		return l.add(to, d, false)
	}
	o := override{setting: s, mark: fmt.Sprintf("%s%s %x", overruleMark, s.name, sha256.Sum256([]byte(strings.Join(d.words, " "))))}
	if o.overruled = slices.Contains(l.marks, o.mark) && !(l.forceUsers && (s.name == "user" || s.name == RequirePass)); o.overruled {
		l.overrides = append(l.overrides, o)
		return nil
	}
	// A template makes an empty variable of one that it lacks.
	if !isFlag && d.words[0] == "" && slices.Contains(l.scratch.Guards(), s.name) {
		return fmt.Errorf("%s is empty, and would take away the file's %s; give it a value, or unset it", d.origin, s.name)
	}
	if err := l.add(to, d, false); err != nil {
		return err
	}
	if s.name == "user" {
		l.replaceRewrittenUser()
	}
	o.text = s.value.format(l.scratch)
	l.overrides = append(l.overrides, o)
	return nil
}

// replaceRewrittenUser lets the latest user line take the place of one that CONFIG REWRITE made of
// its predecessor. Under ForceUsersFlag it takes that of any line of the file.
func (l *loader) replaceRewrittenUser() {
	users := l.scratch.Users
	last := len(users) - 1
	rewritten := slices.ContainsFunc(l.marks, func(mark string) bool { return strings.HasPrefix(mark, overruleMark+"user ") })
	if len(users[last].Words) == 0 || !rewritten && !l.forceUsers {
		return
	}
	if i := slices.IndexFunc(users[:last], func(u Line) bool {
		return strings.HasPrefix(u.Origin, l.mainFile) && len(u.Words) > 0 && u.Words[0] == users[last].Words[0]
	}); i >= 0 {
		l.scratch.Users = slices.Delete(users, i, i+1)
	}
}

// Overruled lists the settings whose variable or flag the rewritten file overruled at the start.
func (s *Store) Overruled() (names []string) {
	for _, o := range s.overrides {
		if o.overruled && !slices.Contains(names, o.setting.name) {
			names = append(names, o.setting.name)
		}
	}
	return names
}

// marks returns the comments that a file needs to give the settings in force.
func (s *Store) marks() (marks []string) {
	for _, o := range s.overrides {
		text := o.setting.value.format(s.Current())
		if o.overruled || o.setting.name == "user" || text != o.text && !s.isKept(o.setting.name, text) {
			marks = append(marks, o.mark)
		}
	}
	return marks
}

func (d *draft) setMarks(marks []string) {
	d.lines = slices.DeleteFunc(d.lines, func(line string) bool { return strings.HasPrefix(line, overruleMark) && !slices.Contains(marks, line) })
	for _, mark := range marks {
		if !slices.Contains(d.lines, mark) {
			d.lines = append(d.lines, mark)
		}
	}
}
