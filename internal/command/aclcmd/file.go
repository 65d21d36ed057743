package aclcmd

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"shoal/internal/acl"
	"shoal/internal/command"
	"shoal/internal/config"
	"shoal/internal/disk"
)

var errNoFile = errors.New("This instance is not configured to use an ACL file. You may want to specify users via the " +
	"ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a configuration file set) " +
	"in order to store users in the configuration.")

// file orders the commands on the ACL file.
type file struct{ mu sync.Mutex }

func (f *file) load(c *command.Call) error {
	if c.Settings.ACLFile == "" {
		return errNoFile
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := loadFile(c.Engine.Users, c.Settings); err != nil {
		return fmt.Errorf("%w. WARNING: ACL errors detected, no change to the previously active ACL rules was performed", err)
	}
	closeBarred(c, func(*acl.User) bool { return true })
	c.Reply.OK()
	return nil
}

func loadFile(users *acl.Users, settings *config.Settings) error {
	path := settings.Path(settings.ACLFile)
	content, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("Error loading ACLs: %w", err)
	}
	defer content.Close()
	definitions, err := acl.Parse(content, path)
	if err != nil {
		return err
	}
	return users.Replace(definitions, settings.RequirePass)
}

func (f *file) save(c *command.Call) error {
	if c.Settings.ACLFile == "" {
		return errNoFile
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := disk.Replace(disk.OS{}, c.Settings.Path(c.Settings.ACLFile), c.Engine.Users.Write); err != nil {
		return fmt.Errorf("There was an error trying to save the ACLs: %w", err)
	}
	c.Reply.OK()
	return nil
}
