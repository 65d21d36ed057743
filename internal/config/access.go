package config

import (
	"math"
	"slices"

	"shoal/internal/base/words"
)

// RequirePass names the one setting that defines a user.
const RequirePass = "requirepass"

// ForceUsersFlag makes the users in a node's settings replace those that its cluster has stored.
// It is no setting, so that it cannot be left in a file.
const ForceUsersFlag = "--force-users"

// Permissions say who may do what.
type Permissions struct {
	RequirePass string
	// PasswordUnknown says that RequirePass is empty though the default user has a password, of
	// which the cluster keeps only the hash. No file may then be given the empty value.
	PasswordUnknown bool
	ACLFile         string
	// ACLPubSubDefault is "allchannels" or "resetchannels".
	ACLPubSubDefault string
	ACLLogMaxLen     int
	Users, Renames   []Line
}

// Line is one use of a setting that may be given many times.
type Line struct {
	// Origin tells a user where to find it.
	Origin string
	Words  []string
}

func accessSettings() []setting {
	return []setting{
		{
			name: RequirePass, effect: works, initial: "",
			value: secretText(func(s *Settings) *string { return &s.RequirePass }),
			doc:   "The default user's password. See [passwords and users](acl.md).",
		},
		{
			name: "user", effect: works, change: atStart,
			value: repeated(func(s *Settings) *[]Line { return &s.Users }, "a name and rules"),
			doc:   "Defines a user. Give it once for each.",
		},
		{
			name: "aclfile", effect: works, change: atStart, initial: "",
			value: text(func(s *Settings) *string { return &s.ACLFile }, "path"),
			doc:   "A file of `user` lines, for the start, `ACL LOAD` and `ACL SAVE`. It cannot be used with `user`.",
		},
		{
			name: "acl-pubsub-default", effect: works, initial: "resetchannels",
			value: oneOf(func(s *Settings) *string { return &s.ACLPubSubDefault }, "allchannels", "resetchannels"),
			doc:   "The channels that a new user or selector starts with.",
		},
		{
			name: "acllog-max-len", effect: works, initial: "128",
			value: integer(func(s *Settings) *int { return &s.ACLLogMaxLen }, 0, math.MaxInt32),
			doc:   "How many entries `ACL LOG` keeps.",
		},
		{
			name: "rename-command", effect: works, change: atStart,
			value: repeated(func(s *Settings) *[]Line { return &s.Renames }, "two names"),
			doc:   "Gives a command another name or, with `\"\"`, none. Give it once for each.",
		},
	}
}

// repeated is a setting whose uses in the file, the environment and the flags all
// count. It has no text.
func repeated(field func(*Settings) *[]Line, syntax string) value {
	return value{
		syntax: syntax, lines: field,
		parse:  func(*Settings, string) error { return nil },
		format: func(*Settings) string { return "" },
	}
}

// addLine keeps a use of a repeated setting. A variable, or a flag in quotes, has
// all of its words in one.
func addLine(to *[]Line, d directive, inFile bool) (err error) {
	line := Line{d.origin, slices.Clone(d.words)}
	if !inFile && len(d.words) == 1 {
		line.Words, err = words.Split(d.words[0])
	}
	*to = append(*to, line)
	return err
}
