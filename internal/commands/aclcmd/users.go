package aclcmd

import (
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/pubsub"
	"shoal/internal/wire/resp"
)

func listUsers(describe func(*acl.User) string) func(*engine.Call) error {
	return func(c *engine.Call) error {
		users := c.Engine.Users.All()
		c.Reply.Array(len(users))
		for _, user := range users {
			c.Reply.BulkString(describe(user))
		}
		return nil
	}
}

func getUser(c *engine.Call) error {
	w, user := c.Reply, c.Engine.Users.Get(string(c.Args[2]))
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

func setUser(c *engine.Call) error {
	name := string(c.Args[2])
	if err := c.Engine.Users.Set(name, asStrings(c.Args[3:])...); err != nil {
		return err
	}
	changed := c.Engine.Users.Get(name)
	closeBarred(c, func(user *acl.User) bool { return user == changed })
	c.Reply.OK()
	return nil
}

func deleteUsers(c *engine.Call) error {
	deleted, err := c.Engine.Users.Delete(asStrings(c.Args[2:])...)
	if err != nil {
		return err
	}
	closeBarred(c, (*acl.User).Removed)
	c.Reply.Count(deleted)
	return nil
}

// closeBarred closes the clients whose changed user is gone, or may no longer hear one of their channels.
func closeBarred(c *engine.Call, changed func(*acl.User) bool) {
	for _, e := range c.Engine.SharingUsers() {
		for _, client := range e.Clients.All() {
			switch user := client.Status().User; {
			case !changed(user), !user.Removed() && mayListen(e.PubSub, client, user.Rules()):
			case client == c.Client:
				c.Hangup()
			default:
				client.Kill()
			}
		}
	}
}

func mayListen(hub *pubsub.Hub, client *engine.Client, rules *acl.Rules) bool {
	for _, kind := range []pubsub.Kind{pubsub.Channel, pubsub.Pattern, pubsub.Shard} {
		for _, name := range hub.NamesOf(&client.Subscriber, kind) {
			if !rules.MayListen(name, kind == pubsub.Pattern) {
				return false
			}
		}
	}
	return true
}
