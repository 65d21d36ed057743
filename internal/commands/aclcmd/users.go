package aclcmd

import (
	"context"

	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/pubsub"
	"shoal/internal/sharing"
	"shoal/internal/wire/resp"
)

func (f *Family) listUsers(describe func(*acl.User) string) func(*engine.Call) error {
	return func(c *engine.Call) error {
		users := f.Users.All()
		c.Reply.Array(len(users))
		for _, user := range users {
			c.Reply.BulkString(describe(user))
		}
		return nil
	}
}

func (f *Family) getUser(c *engine.Call) error {
	w, user := c.Reply, f.Users.Get(string(c.Args[2]))
	if user == nil {
		w.Null()
		return nil
	}
	rules := user.Rules()
	flags, selectors := rules.Flags(), rules.Selectors()
	w.Map(3 + selectorFields)
	w.Field("flags").StringSet(flags)
	w.Field("passwords").Strings(rules.Hashes())
	writeSelector(w, &selectors[0])
	w.Field("selectors").Array(len(selectors) - 1)
	for _, s := range selectors[1:] {
		w.Map(selectorFields)
		writeSelector(w, &s)
	}
	return nil
}

const selectorFields = 4

func writeSelector(w *resp.Writer, s *acl.Selector) {
	w.Field("commands").BulkString(s.Commands())
	w.Field("keys").BulkString(s.Keys())
	w.Field("channels").BulkString(s.Channels())
	w.Field("databases").BulkString(s.Databases())
}

func (f *Family) setUser(c *engine.Call) error {
	name, rules := string(c.Args[2]), c.Strings(3)
	return c.OKUnless(f.change(c, []string{name}, sharing.Change{Edit: func(users *acl.Users) error { return users.Set(name, rules...) }}))
}

func (f *Family) deleteUsers(c *engine.Call) error {
	names, deleted := c.Strings(2), 0
	err := f.change(c, []string{}, sharing.Change{Edit: func(users *acl.Users) (err error) {
		deleted, err = users.Delete(names...)
		return err
	}})
	if err == nil {
		c.Reply.Count(deleted)
	}
	return err
}

// change edits the users, in a cluster on every node, and closes the clients that it bars.
// names are as for CloseBarred.
func (f *Family) change(c *engine.Call, names []string, change sharing.Change) (err error) {
	f.changing.Store(c.Client, nil)
	if f.Sharing != nil {
		// It goes on if the client leaves. A proxy's client takes the cluster for one server.
		change.Everywhere = c.Client.Shared
		err = f.Sharing.ChangeUsers(context.WithoutCancel(c.Context()), change)
	} else if err = change.Edit(f.Users); err == nil {
		f.CloseBarred(names)
	}
	if f.changing.Delete(c.Client); isBarred(f.Ports[0].PubSub, c.Client, c.Client.User()) {
		c.Hangup()
	}
	return err
}

// CloseBarred closes the clients whose user is gone, or has one of the names and may no
// longer hear one of their channels. nil stands for all names.
func (f *Family) CloseBarred(names []string) { f.close(names, isBarred) }

// CloseAll closes the clients whose user is gone, or has one of the names.
func (f *Family) CloseAll(names []string) {
	f.close(names, func(*pubsub.Hub, *clients.Client, *acl.User) bool { return true })
}

func (f *Family) close(names []string, barred func(*pubsub.Hub, *clients.Client, *acl.User) bool) {
	changed := map[string]bool{}
	for _, name := range names {
		changed[name] = true
	}
	for _, port := range f.Ports {
		for _, client := range port.Clients.All() {
			user := client.Status().User
			if user == nil || names != nil && !changed[user.Name()] && !user.Removed() || !barred(port.PubSub, client, user) {
				continue
			}
			if _, waits := f.changing.Load(client); !waits {
				client.Kill()
			}
		}
	}
}

func isBarred(hub *pubsub.Hub, client *clients.Client, user *acl.User) bool {
	return user.Removed() || !mayListen(hub, client, user.Rules())
}

func mayListen(hub *pubsub.Hub, client *clients.Client, rules *acl.Rules) bool {
	for _, kind := range []pubsub.Kind{pubsub.Channel, pubsub.Pattern, pubsub.Shard} {
		for _, name := range hub.NamesOf(&client.Subscriber, kind) {
			if !rules.MayListen(name, kind == pubsub.Pattern) {
				return false
			}
		}
	}
	return true
}
