package acl

import (
	"fmt"
	"slices"
	"strings"
)

// Definitions returns each user's rules, as Rules.String gives them, by name.
func (u *Users) Definitions() map[string]string {
	definitions := map[string]string{}
	for _, user := range u.All() {
		definitions[user.name] = user.Rules().String()
	}
	return definitions
}

// Draft returns a copy on which changes can be tried. It is no error there to remove
// a password that was withdrawn already, as a script does that visits each node of a cluster.
func (u *Users) Draft(withdrawn func(name, hash string) bool) *Users {
	u.editing.Lock()
	defer u.editing.Unlock()
	draft := &Users{Catalog: u.Catalog, allChannels: u.allChannels, withdrawn: withdrawn, byName: map[string]*User{}}
	for name, user := range u.byName {
		draft.byName[name] = newUser(name, user.Rules())
	}
	draft.standard = draft.byName[DefaultName]
	return draft
}

// Adopt gives users the rules that Definitions gave elsewhere, and deletes those whose
// rules are empty. One whose rules cannot be read may do nothing, and is returned with the cause.
func (u *Users) Adopt(definitions map[string]string) (unreadable map[string]error) {
	u.editing.Lock()
	defer u.editing.Unlock()
	e, next := editor{catalog: &u.Catalog}, map[string]*Rules{}
	unreadable = map[string]error{}
	for name, text := range definitions {
		rules, err := e.edit(e.newRules(), fields(text))
		if next[name] = rules; err != nil {
			next[name], unreadable[name] = e.newRules(), err
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for name, rules := range next {
		if definitions[name] != "" || name == DefaultName {
			u.put(name, rules)
		} else if user := u.byName[name]; user != nil {
			u.remove(user)
		}
	}
	return unreadable
}

// Parts are the aspects of a user that change apart from each other.
type Parts struct {
	Enabled, NoPassword bool
	// Hashes are in hexadecimal.
	Hashes []string
	// flags and Permissions are the other rules, before and after the hashes.
	flags, Permissions string
}

// Split takes apart what Rules.String returned.
func Split(rules string) (p Parts) {
	for {
		word, rest, _ := strings.Cut(rules, " ")
		switch {
		case word == "on", word == "off":
			p.Enabled = word == "on"
		case word == "nopass":
			p.NoPassword = true
		case strings.HasSuffix(word, "sanitize-payload") && p.flags == "":
			p.flags = word
		case strings.HasPrefix(word, "#"):
			p.Hashes = append(p.Hashes, word[1:])
		default:
			p.Permissions = rules
			return p
		}
		rules = rest
	}
}

// String undoes Split.
func (p Parts) String() string {
	login := "off"
	if p.Enabled {
		login = "on"
	}
	if p.NoPassword {
		login += " nopass"
	}
	return fmt.Sprintf("%s %s %s", login, strings.Join(append([]string{p.flags}, p.Hashes...), " #"), p.Permissions)
}

// Open reports whether anyone can log in.
func (p Parts) Open() bool { return p.Enabled && p.NoPassword }

// Merge returns what becomes of a user's stored rules when its line in a file has changed
// from was to now. Only the aspects that changed are taken, and no withdrawn password: a
// line that gains a command must not undo a rotation that the file has not heard of. Empty
// rules stand for no user. whole is false if some of the change was not taken.
func Merge(was, now, stored string, withdrawn func(hash string) bool) (merged string, whole bool) {
	if now == "" {
		return "", true
	}
	old, given, next := Split(was), Split(now), Split(stored)
	fresh := slices.DeleteFunc(slices.Clone(given.Hashes), func(hash string) bool { return withdrawn(hash) && !slices.Contains(next.Hashes, hash) })
	stale := len(fresh) < len(given.Hashes)
	newLogin := was == "" || given.NoPassword != old.NoPassword || !slices.Equal(given.Hashes, old.Hashes)
	if stored == "" {
		if stale || !newLogin { // The user has been deleted since.
			return "", false
		}
		return now, true
	}
	if was == "" || given.Enabled != old.Enabled {
		next.Enabled = given.Enabled
	}
	if was == "" || given.flags != old.flags || given.Permissions != old.Permissions {
		next.flags, next.Permissions = given.flags, given.Permissions
	}
	switch {
	case !newLogin:
	case !stale:
		next.NoPassword, next.Hashes = given.NoPassword, given.Hashes
	default: // The file has missed a rotation, so what it leaves out may still be in use.
		for _, hash := range fresh {
			if !slices.Contains(next.Hashes, hash) {
				next.NoPassword, next.Hashes = false, append(next.Hashes, hash)
			}
		}
	}
	return next.String(), !newLogin || !stale
}
