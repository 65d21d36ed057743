package engine

import (
	"errors"
	"fmt"
	"strconv"

	"shoal/internal/base/database"
	"shoal/internal/engine/acl"
)

// ErrWrongPassword does not say which of the two was wrong.
const ErrWrongPassword Error = "WRONGPASS invalid username-password pair or user is disabled."

const errNoAuth Error = "NOAUTH Authentication required."

// Denial is a request that a user's rules do not allow. It is a NOPERM reply.
type Denial struct {
	Reason acl.Reason
	User   string
	// Object is the command, the key, the channel, or a database that an argument names.
	Object string
	// database says which one was refused, even if that is the selected one.
	database string
}

// Error leaves out the name of a key or a channel, which may come from a script.
func (d *Denial) Error() string {
	switch d.Reason {
	case acl.DeniedCommand:
		return d.Detail()
	case acl.DeniedDatabase:
		return "No permissions to access database"
	default:
		return "No permissions to access a " + d.Reason.String()
	}
}

// Unwrap returns the reply.
func (d *Denial) Unwrap() error { return Error("NOPERM " + d.Error()) }

// Detail says exactly what was not allowed.
func (d *Denial) Detail() string {
	switch d.Reason {
	case acl.DeniedCommand:
		return fmt.Sprintf("User %s has no permissions to run the '%s' command", d.User, d.Object)
	case acl.DeniedDatabase:
		return fmt.Sprintf("User %s has no permissions to access %s", d.User, d.database)
	default:
		return fmt.Sprintf("User %s has no permissions to access the '%s' %s", d.User, d.Object, d.Reason)
	}
}

// Check returns nil if the user may run args, for which a table found this spec
// and no error, in a database. It records nothing.
func (s *Spec) Check(user *acl.User, db database.ID, args [][]byte) *Denial {
	return s.check(user, db, args, new(acl.Request))
}

// check describes the request in r, whose buffers it uses again.
func (s *Spec) check(user *acl.User, db database.ID, args [][]byte, r *acl.Request) *Denial {
	if s.Flags&NoAuth != 0 {
		return nil
	}
	s.describe(db, args, r)
	reason, at := user.Rules().Check(r)
	if reason == acl.Allowed {
		return nil
	}
	d := &Denial{Reason: reason, User: user.Name(), Object: s.fullName}
	switch reason {
	case acl.DeniedDatabase:
		if d.database = "all databases"; at < len(r.Databases) {
			number := strconv.Itoa(r.Databases[at])
			if d.database = "database " + number; at > 0 || !s.usesSelected(r) {
				d.Object = number
			}
		}
	case acl.DeniedKey:
		d.Object = string(r.Keys[at])
	case acl.DeniedChannel:
		d.Object = string(r.Channels[at])
	default:
	}
	return d
}

func (s *Spec) describe(db database.ID, args [][]byte, r *acl.Request) {
	r.Command, r.Args, r.Keys, r.Needs = s.id, args, r.Keys[:0], r.Needs[:0]
	r.Channels, r.Patterns, r.ReadsAnyKey = nil, false, false
	if s.onlyKey {
		r.Keys, r.Needs = append(r.Keys, args[s.firstKey]), append(r.Needs, s.access(0, args).need())
	} else {
		r.Keys = s.visitKeys(r.Keys, args, func(access Access) { r.Needs = append(r.Needs, access.need()) })
	}
	r.Databases, r.AllDatabases = r.Databases[:0], s.Flags&AllDatabases != 0
	if s.usesSelected(r) {
		r.Databases = append(r.Databases, int(db))
	}
	if s.Databases != nil {
		for _, arg := range s.Databases(args) {
			if n, ok := database.Parse(arg); ok { // the handler refuses any other
				r.Databases = append(r.Databases, int(n))
			}
		}
	}
	if s.Channels != nil {
		r.Channels, r.Patterns = s.Channels(args)
	}
}

// usesSelected reports whether a user must be allowed the client's database for a request.
func (s *Spec) usesSelected(r *acl.Request) bool {
	usesData := s.Flags&(ReadOnly|Write|Script) != 0 || s.Categories&KeyspaceCategory != 0
	return len(r.Keys) > 0 || usesData && s.Databases == nil && !r.AllDatabases
}

func (a Access) need() (need acl.Access) {
	if a&Reads != 0 {
		need |= acl.Read
	}
	if a&(Updates|Inserts|Deletes) != 0 {
		need |= acl.Write
	}
	return need
}

// The contexts of ACL LOG.
const (
	atTopLevel    = "toplevel"
	inTransaction = "multi"
	byScript      = "lua"
)

// permit refuses the request of a client that has not logged in, or whose user may not run it.
func (w *Worker) permit(c *Session, r *Request) error {
	if c.User() == nil {
		c.LogOut() // the password may have been lifted
	}
	switch {
	case c.User() == nil && (r.spec == nil || r.spec.Flags&NoAuth == 0):
		return errNoAuth
	case c.User() == nil, r.err != nil:
		return nil
	case c.transaction != nil:
		return w.enforce(c, c.transaction.db, r, inTransaction)
	}
	return w.enforce(c, c.DB, r, atTopLevel)
}

func (w *Worker) enforce(c *Session, db database.ID, r *Request, context string) error {
	d := r.spec.check(c.User(), db, r.Args, &w.checking)
	if d == nil {
		return nil
	}
	w.recordRefusal(c, acl.Refusal{Reason: d.Reason, Context: context, Object: d.Object, User: d.User})
	return d
}

// permitInner checks a command that another one runs.
func (w *Worker) permitInner(c *Session, r *Request, context string) error {
	if c.User().Unrestricted() || w.call.Replaying() {
		return nil
	}
	return w.enforce(c, w.tx.DB, r, context)
}

// permitQueued checks a request again at EXEC, since the rules may have changed.
func (w *Worker) permitQueued(c *Session, r *Request) error {
	err := w.permitInner(c, r, inTransaction)
	if err == nil {
		return nil
	}
	d, _ := errors.AsType[*Denial](err)
	reason := [...]string{
		acl.DeniedCommand: " to execute the command or subcommand",
		acl.DeniedKey:     " to touch the specified keys",
		acl.DeniedChannel: " to access one of the channels used as arguments",
	}[d.Reason]
	return Error("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
		"This command is no longer allowed for the following reason: no permission" + reason)
}

// permitScripted checks a command of a script.
func (w *Worker) permitScripted(c *Session, r *Request) error {
	if err := w.permitInner(c, r, byScript); err != nil {
		return Error("ERR ACL failure in script: " + err.Error())
	}
	return nil
}

// May reports whether the client may run args, for which the table found spec.
func (c *Call) May(spec *Spec, args [][]byte) bool {
	return c.Replaying() || spec.check(c.Client.User(), c.Keys.DB, args, &c.worker.checking) == nil
}

// MayReadAnyKey reports whether this request may go on to read keys that it does not name.
func (c *Call) MayReadAnyKey() bool {
	if c.Client.User().Unrestricted() || c.Replaying() {
		return true
	}
	r := &c.worker.checking
	c.Spec.describe(c.Keys.DB, c.Args, r)
	r.ReadsAnyKey = true
	reason, _ := c.Client.User().Rules().Check(r)
	return reason == acl.Allowed
}

// LogIn makes the client act as a user, if that is its password.
func (c *Call) LogIn(name, password []byte) error {
	user := c.worker.port.Users.Authenticate(string(name), password)
	if user != nil {
		c.Client.ActAs(user)
		return nil
	}
	refusal := acl.Refusal{Reason: acl.DeniedLogin, Context: atTopLevel, Object: "AUTH", User: c.worker.port.Users.ShownName(string(name), string(password))}
	if c.InTransaction() {
		refusal.Context = inTransaction
	}
	c.worker.recordRefusal(c.session, refusal)
	return ErrWrongPassword
}

func (w *Worker) recordRefusal(c *Session, r acl.Refusal) {
	c.updateStatus(w.now)
	w.engine.Refusals.Add(r, c.Describe(w.now), w.now, w.engine.Settings.Current().ACLLogMaxLen)
}
