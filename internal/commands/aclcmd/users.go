package aclcmd

import (
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/pubsub"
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
	name := string(c.Args[2])
	if err := f.Users.Set(name, c.Strings(3)...); err != nil {
		return err
	}
	changed := f.Users.Get(name)
	f.closeBarred(c, func(user *acl.User) bool { return user == changed })
	return c.OK()
}

func (f *Family) deleteUsers(c *engine.Call) error {
	deleted, err := f.Users.Delete(c.Strings(2)...)
	if err != nil {
		return err
	}
	f.closeBarred(c, (*acl.User).Removed)
	c.Reply.Count(deleted)
	return nil
}

// closeBarred closes the clients whose changed user is gone, or may no longer hear one of their channels.
func (f *Family) closeBarred(c *engine.Call, changed func(*acl.User) bool) {
	for _, port := range f.Ports {
		for _, client := range port.Clients.All() {
			switch user := client.Status().User; {
			case !changed(user), !user.Removed() && mayListen(port.PubSub, client, user.Rules()):
			case client == c.Client:
				c.Hangup()
			default:
				client.Kill()
			}
		}
	}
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
