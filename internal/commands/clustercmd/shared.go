package clustercmd

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"shoal/internal/config"
	"shoal/internal/engine"
)

func (f *family) sharedSpecs() []*engine.Spec {
	const (
		forConfig = "Only Shoal has it. It is a step of [`shoal cluster config`](configuration.md#settings-of-a-cluster), and needs the right to `CONFIG SET` too."
		altering  = changing | engine.NoScript | engine.Loading
	)
	return []*engine.Spec{{
		Name: "SHARED", Arity: 2, Flags: reading, Categories: engine.DangerousCategory, Tips: varying, Run: f.shared,
		Summary:    "Returns the settings that the cluster keeps, and how this node stands to them and to the cluster's users, as JSON.",
		Difference: "Only Shoal has it. It is for `shoal cluster`, and shows no secret.",
	}, {
		Name: "SET-CONFIG", Arity: -4, Flags: altering, Run: f.setConfig, Difference: forConfig,
		Secret:  func(args [][]byte, i int) bool { return i > 1 && config.Conceals(args[2:i+1]) },
		Summary: "Keeps settings for the whole cluster, all of them or none.",
	}, {
		Name: "UNSET-CONFIG", Arity: -3, Flags: altering, Difference: forConfig,
		Summary: "Leaves settings to each node again.",
		Run: func(c *engine.Call) error {
			if err := needs(c, "CONFIG SET name value"); err != nil {
				return err
			}
			return c.OKUnless(f.Sharing.Unset(context.WithoutCancel(c.Context()), c.Strings(2)...))
		},
	}, {
		Name: "SHARE-USERS", Arity: 2, Flags: altering,
		Summary:    "Makes this node's users those of every node.",
		Difference: "Only Shoal has it. It is the step of [`shoal cluster share-users`](acl.md#nodes-that-disagree), and needs the right to `ACL SETUSER` too.",
		Run: func(c *engine.Call) error {
			if err := needs(c, "ACL SETUSER name"); err != nil {
				return err
			}
			return c.OKUnless(f.Sharing.ShareUsers(context.WithoutCancel(c.Context())))
		},
	}}
}

// needs keeps these commands from getting around an ACL rule, or a rename-command, that guards another.
func needs(c *engine.Call, request string) error {
	var args [][]byte
	for word := range strings.FieldsSeq(request) {
		args = append(args, []byte(word))
	}
	if spec, err := c.Commands().Find(args); err != nil || !c.May(spec, args) {
		return engine.Error(fmt.Sprintf("NOPERM This command is only for those who can run %s %s", args[0], args[1]))
	}
	return nil
}

func (f *family) shared(c *engine.Call) error {
	data, err := json.Marshal(f.Sharing.Report(needs(c, "ACL LIST") == nil))
	if err == nil {
		c.Reply.Bulk(data)
	}
	return err
}

func (f *family) setConfig(c *engine.Call) error {
	if err := needs(c, "CONFIG SET name value"); err != nil {
		return err
	}
	if len(c.Args)%2 != 0 {
		return engine.ErrSyntax
	}
	return c.OKUnless(f.Sharing.Configure(context.WithoutCancel(c.Context()), true, config.Pairs(c.Strings(2))...))
}
