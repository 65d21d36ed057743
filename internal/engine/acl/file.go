package acl

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shoal/internal/base/words"
)

const maxFileBytes = 64 << 20

// OpenDefault is the line that leaves a server open on purpose.
const OpenDefault = "user default on nopass ~* &* +@all"

// Definition is a line that defines a user.
type Definition struct {
	// Origin tells where the line is, for errors.
	Origin string
	// Words are the name and then the rules.
	Words []string
}

// Parse returns the definitions in an ACL file. path is for errors.
func Parse(file io.Reader, path string) ([]Definition, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MB, too large for an ACL file", path, maxFileBytes>>20)
	}
	var definitions []Definition
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))) {
		number++
		parts := fields(line)
		if len(parts) == 0 || parts[0][0] == '#' {
			continue
		}
		origin := fmt.Sprintf("%s:%d", path, number)
		if !strings.EqualFold(parts[0], "user") || len(parts) < 2 {
			return nil, fmt.Errorf("%s should start with user keyword followed by the username%s", origin, invisible(parts[0]))
		}
		if definitions = append(definitions, Definition{origin, parts[1:]}); len(definitions) > maxUsers {
			return nil, fmt.Errorf("%s: %w", origin, errTooManyUsers)
		}
	}
	return definitions, nil
}

// invisible names the character by which a word that looks right is not, as after pasting from a web page.
func invisible(word string) string {
	for _, r := range word {
		if !strconv.IsPrint(r) {
			return fmt.Sprintf("; it has the invisible character %U", r)
		}
	}
	return ""
}

// Write writes an ACL file, unless it is too large to be read back.
func (u *Users) Write(file io.Writer) error {
	var content strings.Builder
	for _, user := range u.All() {
		if content.WriteString(user.String() + "\n"); content.Len() > maxFileBytes {
			return fmt.Errorf("the users take over %d MB, too much for an ACL file", maxFileBytes>>20)
		}
	}
	_, err := io.WriteString(file, content.String())
	return err
}

// Replace makes the definitions the only users, or changes nothing. A user that
// stays keeps its identity. If the default user is not among them it may do
// anything, with the password given as for RequirePassword. Neither a password
// nor a restriction of the default user is ever dropped for want of a line.
func (u *Users) Replace(definitions []Definition, defaultPassword string) error {
	u.editing.Lock()
	defer u.editing.Unlock()
	next := map[string]*Rules{}
	for _, d := range definitions {
		if err := (editor{catalog: &u.Catalog, allChannels: u.allChannels}).define(next, d.Words); err != nil {
			return fmt.Errorf("%s: %w", d.Origin, err)
		}
	}
	defined := next[DefaultName]
	switch {
	case defined != nil && defined.enabled && defined.noPassword && defaultPassword != "":
		return errors.New("requirepass is set, but the default user is defined with nopass, which would leave the server open; remove one of them")
	case defined != nil:
	case defaultPassword == "" && (u.Anonymous() == nil || !u.standard.Unrestricted()):
		return fmt.Errorf("no line defines the default user, so anyone could do anything without a password; define it, as '%s' if that is meant", OpenDefault)
	default:
		next[DefaultName] = withPassword(defaultRules(), defaultPassword)
	}
	u.defaultDefined = defined != nil
	u.mu.Lock()
	defer u.mu.Unlock()
	for name, user := range u.byName {
		if next[name] == nil {
			u.remove(user)
		}
	}
	for name, rules := range next {
		u.put(name, rules)
	}
	return nil
}

// DefaultIsDefined reports whether the default user was among the definitions of the last Replace.
func (u *Users) DefaultIsDefined() bool {
	u.editing.Lock()
	defer u.editing.Unlock()
	return u.defaultDefined
}

func (e editor) define(in map[string]*Rules, line []string) error {
	if len(line) == 0 {
		return errors.New("the user has no name")
	}
	name := line[0]
	if err := checkName(name); err != nil {
		return err
	}
	if in[name] != nil {
		return fmt.Errorf("Duplicate user '%.128s'", name)
	}
	if slices.Contains(line[1:], ">") { // as a template leaves it when its variable is unset
		return errors.New("'>' is followed by no password; write the password right after it, or nopass")
	}
	rules, err := e.edit(e.newRules(), line[1:])
	switch {
	case err == nil:
		in[name] = rules
		return nil
	case strings.HasPrefix(err.rule, "#"):
		return fmt.Errorf("Error in word %d after the name: %w; %w", err.at+1, err.cause, words.ErrComment)
	case errors.Is(err.cause, errUnknownName) && err.rule[0] != '(', !mayBePassword(err.rule, line[1:1+err.at]):
		return fmt.Errorf("Error in applying operation '%.128s': %w", err.rule, err.cause)
	}
	return fmt.Errorf("Error in word %d after the name, which may be a password and is not shown: %w", err.at+1, err.cause)
}

// mayBePassword reports whether a bad rule must stay out of the log. Besides one
// that is marked as a password, it may be the rest of one that has a blank, or
// one that lacks its mark.
func mayBePassword(rule string, before []string) bool {
	if strings.ContainsAny(rule, passwordMarks) {
		return true
	}
	isPermission := func(word string) bool { return strings.IndexAny(word, "+-~%&(") == 0 }
	for i, word := range slices.Backward(before) {
		switch {
		case strings.IndexAny(word, passwordMarks) == 0:
			return !slices.ContainsFunc(before[i+1:], isPermission)
		case strings.EqualFold(word, "nopass"):
			return false
		}
	}
	return !isPermission(rule)
}
