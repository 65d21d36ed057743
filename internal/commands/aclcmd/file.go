package aclcmd

import (
	"bytes"
	"errors"
	"fmt"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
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
		err = f.Users.Replace(definitions, c.Settings.RequirePass)
	}
	if err != nil {
		return fmt.Errorf("%w. WARNING: ACL errors detected, no change to the previously active ACL rules was performed", err)
	}
	f.closeBarred(c, func(*acl.User) bool { return true })
	return c.OK()
}

func (f *Family) save(c *engine.Call) error {
	if c.Settings.ACLFile == "" {
		return errNoFile
	}
	f.file.Lock()
	defer f.file.Unlock()
	var content bytes.Buffer
	err := f.Users.Write(&content)
	if err == nil {
		err = config.ReplaceFile(c.Settings.Path(c.Settings.ACLFile), content.Bytes(), true)
	}
	if err != nil {
		return fmt.Errorf("There was an error trying to save the ACLs: %w", err)
	}
	return c.OK()
}
