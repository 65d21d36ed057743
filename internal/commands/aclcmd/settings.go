package aclcmd

import (
	"fmt"
	"log/slog"
	"os"

	"shoal/internal/config"
	"shoal/internal/engine/acl"
)

// Configure defines users as the settings say, and follows their changes. The
// commands must be installed, and no client served yet.
func (f *Family) Configure(store *config.Store, logger *slog.Logger) error {
	settings := store.Current()
	follow := func(old, next *config.Settings) {
		f.Users.GrantAllChannels(next.ACLPubSubDefault == "allchannels")
		if next.RequirePass != old.RequirePass && f.Sharing == nil {
			f.Users.RequirePassword(next.RequirePass)
		}
	}
	f.startedWithPassword = settings.RequirePass != ""
	follow(settings, settings)
	store.Watch(follow)
	definitions, err := readDefinitions(settings)
	if err != nil {
		return err
	}
	if err := f.Users.Replace(definitions, settings.RequirePass); err != nil {
		return err
	}
	if store.ForcesUsers() && settings.RequirePass != "" { // also over a line that CONFIG REWRITE or ACL SAVE wrote
		f.Users.RequirePassword(settings.RequirePass)
	}
	open := f.Users.Anonymous().Unrestricted()
	switch {
	case open && settings.ACLFile != "" && len(definitions) == 0 && !settings.ProtectedMode && settings.BeyondLoopback():
		return fmt.Errorf("%s defines no user, so any host could do anything without a password; restore it, set requirepass, or write '%s' in it if that is meant",
			settings.Path(settings.ACLFile), acl.OpenDefault)
	case open && (settings.ACLFile != "" || len(settings.Users) > 0):
		logger.Warn("The default user may do anything without a password, whatever the other users' rules; define it, or set requirepass")
	case settings.RequirePass != "" && f.Users.Authenticate(acl.DefaultName, []byte(settings.RequirePass)) == nil:
		logger.Warn("requirepass has no effect, because the default user has a definition of its own")
	}
	return nil
}

func readDefinitions(settings *config.Settings) (definitions []acl.Definition, err error) {
	if settings.ACLFile == "" {
		for _, line := range settings.Users {
			definitions = append(definitions, acl.Definition(line))
		}
		return definitions, nil
	}
	if len(settings.Users) > 0 {
		return nil, fmt.Errorf("%s: user cannot be used with aclfile; move the user to that file", settings.Users[0].Origin)
	}
	path := settings.Path(settings.ACLFile)
	content, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("Error loading ACLs: %w", err)
	}
	defer content.Close()
	return acl.Parse(content, path)
}
