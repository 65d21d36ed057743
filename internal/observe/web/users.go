package web

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/acl"
)

// ACL is the Guard of a node: its users, and their rules on its commands.
type ACL struct{ Engine *engine.Engine }

// Unprotected implements Guard.
func (a ACL) Unprotected() bool { return a.Engine.Users.Default().Rules().NoPassword() }

// LogIn takes an empty name for the default user, and records a failure in the ACL LOG.
func (a ACL) LogIn(r *http.Request) (User, error) {
	user := a.Engine.Users.Anonymous()
	if name, password, given := r.BasicAuth(); given {
		name = cmp.Or(name, acl.DefaultName)
		if user = a.Engine.Users.Authenticate(name, []byte(password)); user == nil {
			refusal := acl.Refusal{Reason: acl.DeniedLogin, Context: "toplevel", Object: "AUTH", User: a.Engine.Users.ShownName(name, password)}
			a.Engine.Refusals.Add(refusal, "addr="+r.RemoteAddr+" lib-name=http", time.Now(), a.Engine.Settings.Current().ACLLogMaxLen)
		}
	}
	if user == nil {
		return nil, nil //nolint:nilnil // see Guard
	}
	return aclUser{user, a.Engine.Table()}, nil
}

type aclUser struct {
	user  *acl.User
	table *engine.Table
}

func (u aclUser) HasPassword() bool { return !u.user.Rules().NoPassword() }

// May goes by the declared names, as rules do. Nobody may run what rename-command has removed.
func (u aclUser) May(request string) bool {
	args := bytes.Fields([]byte(request))
	at := slices.IndexFunc(u.table.All(), func(s *engine.Spec) bool { return engine.Is(args[0], s.Name) })
	if at < 0 {
		return false
	}
	spec := u.table.All()[at]
	if len(spec.Subcommands) > 0 && len(args) > 1 {
		spec = spec.Subcommand(args[1])
	}
	return spec != nil && spec.Takes(len(args)) && spec.Check(u.user, 0, args) == nil
}
