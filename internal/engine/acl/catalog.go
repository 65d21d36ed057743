// Package acl owns the users: their passwords, what each may do, the text and
// the file that say so, and the record of refusals. It knows no command. It is
// handed a catalog of names and categories and, for each request, the keys and
// the channels. Of Shoal it imports only internal/base.
package acl

import (
	"slices"
	"strings"
)

// Catalog is what rules can name.
type Catalog struct {
	// Categories are without their @.
	Categories []string
	// Commands are known by their index here.
	Commands []Command
}

// Command is a command or a subcommand.
type Command struct {
	// Name is in lower case, such as "get" or "config|set".
	Name       string
	Categories []string
}

// InCategory returns the indexes of a category's commands, and whether there is
// such a category.
func (c *Catalog) InCategory(name string) (ids []int, found bool) {
	name = strings.ToLower(name)
	for id, command := range c.Commands {
		if slices.Contains(command.Categories, name) {
			ids = append(ids, id)
		}
	}
	return ids, slices.Contains(c.Categories, name)
}

// family returns the indexes of a command and its subcommands.
func (c *Catalog) family(name string) (ids []int) {
	for id, command := range c.Commands {
		if within(command.Name, name) {
			ids = append(ids, id)
		}
	}
	return ids
}

// within reports whether name is parent, or parent and then "|" and more.
func within(name, parent string) bool {
	rest, ok := strings.CutPrefix(name, parent)
	return ok && (rest == "" || rest[0] == '|')
}
