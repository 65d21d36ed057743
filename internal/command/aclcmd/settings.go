package aclcmd

import (
	"errors"
	"fmt"
	"log/slog"

	"shoal/internal/acl"
	"shoal/internal/command"
	"shoal/internal/config"
)

// Configure renames commands and defines users as the settings say, and follows
// their changes. The engine's commands must be installed, and no client served yet.
func Configure(e *command.Engine, logger *slog.Logger) error {
	settings := e.Settings.Current()
	for _, line := range settings.Renames {
		if len(line.Words) != 2 {
			return fmt.Errorf("%s: rename-command takes two names, not %d", line.Origin, len(line.Words))
		}
		if err := e.Rename(line.Words[0], line.Words[1]); err != nil {
			return fmt.Errorf("%s: rename-command: %w", line.Origin, err)
		}
	}
	follow := func(old, next *config.Settings) {
		e.Users.GrantAllChannels(next.ACLPubSubDefault == "allchannels")
		if next.RequirePass != old.RequirePass {
			e.Users.RequirePassword(next.RequirePass)
		}
	}
	follow(settings, settings)
	e.Settings.Watch(follow)
	if err := defineUsers(e.Users, settings); err != nil {
		return err
	}
	switch {
	case settings.RequirePass == "":
	case e.Users.Anonymous() != nil:
		return errors.New("requirepass is set, but the default user is defined with nopass, which would leave the server open; remove one of them")
	case e.Users.Authenticate(acl.DefaultName, []byte(settings.RequirePass)) == nil:
		logger.Warn("requirepass has no effect, because the default user has a definition of its own")
	}
	return nil
}

func defineUsers(users *acl.Users, settings *config.Settings) error {
	if settings.ACLFile != "" && len(settings.Users) > 0 {
		return fmt.Errorf("%s: user cannot be used with aclfile; move the user to that file", settings.Users[0].Origin)
	}
	if settings.ACLFile != "" {
		return loadFile(users, settings)
	}
	var definitions []acl.Definition
	for _, line := range settings.Users {
		definitions = append(definitions, acl.Definition(line))
	}
	return users.Replace(definitions, settings.RequirePass)
}
