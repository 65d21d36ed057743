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
	w.BulkString("flags")
	w.Set(len(flags))
	for _, flag := range flags {
		w.BulkString(flag)
	}
	w.BulkString("passwords")
	writeStrings(w, rules.Hashes())
	writeSelector(w, &selectors[0])
	w.BulkString("selectors")
	w.Array(len(selectors) - 1)
	for _, s := range selectors[1:] {
		w.Map(selectorFields)
		writeSelector(w, &s)
	}
	return nil
}

const selectorFields = 4

func writeSelector(w *resp.Writer, s *acl.Selector) {
	writeField(w, "commands", s.Commands())
	writeField(w, "keys", s.Keys())
	writeField(w, "channels", s.Channels())
	writeField(w, "databases", s.Databases())
}

func writeField(w *resp.Writer, name, text string) {
	w.BulkString(name)
	w.BulkString(text)
}

func writeStrings(w *resp.Writer, texts []string) {
	w.Array(len(texts))
	for _, text := range texts {
		w.BulkString(text)
	}
}

func asStrings(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}

func (f *Family) setUser(c *engine.Call) error {
	name := string(c.Args[2])
	if err := f.Users.Set(name, asStrings(c.Args[3:])...); err != nil {
		return err
	}
	changed := f.Users.Get(name)
	f.closeBarred(c, func(user *acl.User) bool { return user == changed })
	c.Reply.OK()
	return nil
}

func (f *Family) deleteUsers(c *engine.Call) error {
	deleted, err := f.Users.Delete(asStrings(c.Args[2:])...)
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
