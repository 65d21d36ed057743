package aclcmd

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/sharing"
)

var errNoFile = errors.New("This instance is not configured to use an ACL file. You may want to specify users via the " +
	"ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a configuration file set) " +
	"in order to store users in the configuration.")

func (f *Family) load(c *engine.Call) error {
	if c.Settings.ACLFile == "" {
		return errNoFile
	}
	f.file.Lock()
	defer f.file.Unlock()
	definitions, err := readDefinitions(c.Settings)
	if err == nil {
		err = f.change(c, nil, f.replacement(c.Settings, definitions))
	}
	// After an error with a code of its own, the change may still take effect.
	if _, coded := errors.AsType[engine.Error](err); err != nil && !coded {
		return fmt.Errorf("%w. WARNING: ACL errors detected, no change to the previously active ACL rules was performed", err)
	}
	return c.OKUnless(err)
}

func (f *Family) replacement(settings *config.Settings, definitions []acl.Definition) sharing.Change {
	defined := slices.ContainsFunc(definitions, func(d acl.Definition) bool { return d.Words[0] == acl.DefaultName })
	return sharing.Change{FromFile: true, DefinesDefault: defined, Edit: func(users *acl.Users) error {
		if f.Sharing == nil || defined || settings.RequirePass == "" && !f.startedWithPassword {
			return users.Replace(definitions, settings.RequirePass)
		}
		// The file leaves the default user to requirepass, which may have been rotated on another node.
		standard := acl.Definition{Words: strings.Split(users.Default().String(), " ")[1:]}
		return users.Replace(append(slices.Clone(definitions), standard), "")
	}}
}

func (f *Family) save(c *engine.Call) error {
	if c.Settings.ACLFile == "" {
		return errNoFile
	}
	f.file.Lock()
	defer f.file.Unlock()
	err := f.Sharing.Saving(func() error {
		var content bytes.Buffer
		if err := f.Users.Write(&content); err != nil {
			return err
		}
		return config.ReplaceFile(c.Settings.Path(c.Settings.ACLFile), content.Bytes(), true)
	})
	if err != nil {
		return fmt.Errorf("There was an error trying to save the ACLs: %w", err)
	}
	return c.OK()
}
