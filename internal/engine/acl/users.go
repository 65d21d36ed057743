package acl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/base/secret"
)

const (
	// DefaultName is the user of a connection that has not logged in as another.
	DefaultName = "default"
	maxUsers    = 100_000
)

var errTooManyUsers = fmt.Errorf("There can be at most %d users", maxUsers)

// User is an identity that connections hold. Its rules can change under them.
type User struct {
	name         string
	rules        atomic.Pointer[Rules]
	unrestricted atomic.Bool
}

// removed are the rules of a user that is no more. They allow nothing.
var removed = editor{}.newRules()

func newUser(name string, rules *Rules) *User {
	u := &User{name: name}
	u.set(rules)
	return u
}

func (u *User) set(rules *Rules) {
	u.rules.Store(rules)
	u.unrestricted.Store(rules.selectors[0].allowsEverything())
}

// Name returns the user's name.
func (u *User) Name() string { return u.name }

// Rules returns the rules in force.
func (u *User) Rules() *Rules { return u.rules.Load() }

// Unrestricted reports whether no request needs a check. It is false for nil.
func (u *User) Unrestricted() bool { return u != nil && u.unrestricted.Load() }

// Removed reports whether the user has been deleted.
func (u *User) Removed() bool { return u.Rules() == removed }

// String returns the user's line in the ACL file.
func (u *User) String() string { return "user " + u.name + " " + u.Rules().String() }

// Users is the register of a node's users. It is safe for concurrent use.
type Users struct {
	// Catalog must be set before any rule names a command, and not changed after.
	Catalog Catalog

	standard *User
	// editing orders changes, so that working one out holds up no login.
	editing     sync.Mutex
	allChannels bool
	// defaultDefined says that a line defined the default user at the last Replace.
	defaultDefined bool
	// withdrawn is set on a Draft.
	withdrawn func(name, hash string) bool
	mu        sync.RWMutex
	byName    map[string]*User
}

// NewUsers returns a register whose default user may do anything, without a password.
func NewUsers() *Users {
	standard := newUser(DefaultName, defaultRules())
	return &Users{standard: standard, byName: map[string]*User{DefaultName: standard}}
}

func defaultRules() *Rules {
	return &Rules{enabled: true, noPassword: true, selectors: []Selector{
		{commands: commandSet{base: true}, allKeys: true, allChannels: true, allDatabases: true},
	}}
}

// Default returns the default user.
func (u *Users) Default() *User { return u.standard }

// Anonymous returns the default user if one can be that without logging in, or else nil.
func (u *Users) Anonymous() *User {
	if r := u.standard.Rules(); r.enabled && r.noPassword {
		return u.standard
	}
	return nil
}

// Get returns the user of that name, or nil.
func (u *Users) Get(name string) *User {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.byName[name]
}

// All returns the users in the order of their names.
func (u *Users) All() []*User {
	u.mu.RLock()
	all := slices.Collect(maps.Values(u.byName))
	u.mu.RUnlock()
	slices.SortFunc(all, func(a, b *User) int { return cmp.Compare(a.name, b.name) })
	return all
}

// Authenticate returns the user if it is on and that is a password of its, or else nil.
func (u *Users) Authenticate(name string, password []byte) *User {
	user, rules := u.Get(name), removed // an unknown name costs a hash too
	if user != nil {
		rules = user.Rules()
	}
	if !rules.accepts(password) {
		return nil
	}
	return user
}

// ShownName returns the name of a failed login as it may be logged. It is hidden
// if it is a password: the default user's, or given in the wrong order.
func (u *Users) ShownName(name, password string) string {
	for _, user := range []*User{u.standard, u.Get(password)} {
		if user != nil && u.Get(name) == nil && slices.Contains(user.Rules().passwords, hashOf(name)) {
			return secret.Mask
		}
	}
	return name
}

// GrantAllChannels says whether new users and selectors start with every channel.
func (u *Users) GrantAllChannels(all bool) {
	u.editing.Lock()
	defer u.editing.Unlock()
	u.allChannels = all
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("Usernames can't be empty")
	case !isWord(name):
		return errors.New("Usernames can't contain spaces or null characters")
	}
	return nil
}

// Set applies all of the rules, or none, to a user, which it creates if need be.
func (u *Users) Set(name string, rules ...string) error {
	if err := checkName(name); err != nil {
		return err
	}
	u.editing.Lock()
	defer u.editing.Unlock()
	e := editor{catalog: &u.Catalog, allChannels: u.allChannels}
	if u.withdrawn != nil {
		e.withdrawn = func(hash string) bool { return u.withdrawn(name, hash) }
	}
	from := e.newRules()
	if user := u.byName[name]; user != nil {
		from = user.Rules()
	} else if len(u.byName) >= maxUsers {
		return errTooManyUsers
	}
	next, err := e.edit(from, rules)
	if err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.put(name, next)
	return nil
}

// put and remove need both locks.
func (u *Users) put(name string, rules *Rules) {
	if user := u.byName[name]; user != nil {
		user.set(rules)
	} else {
		u.byName[name] = newUser(name, rules)
	}
}

func (u *Users) remove(user *User) {
	user.set(removed)
	delete(u.byName, user.name)
}

// RequirePassword makes this the default user's only password, or with "" lets any do.
func (u *Users) RequirePassword(password string) {
	u.editing.Lock()
	defer u.editing.Unlock()
	u.standard.set(withPassword(u.standard.Rules(), password))
}

func withPassword(from *Rules, password string) *Rules {
	r := *from
	if r.noPassword, r.passwords = password == "", nil; password != "" {
		r.passwords = []digest{hashOf(password)}
	}
	return &r
}

// Delete removes users, and returns how many there were.
func (u *Users) Delete(names ...string) (deleted int, err error) {
	if slices.Contains(names, DefaultName) {
		return 0, errors.New("The 'default' user cannot be removed")
	}
	u.editing.Lock()
	defer u.editing.Unlock()
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, name := range names {
		if user := u.byName[name]; user != nil {
			u.remove(user)
			deleted++
		}
	}
	return deleted, nil
}
