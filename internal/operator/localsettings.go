package operator

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"shoal/internal/config"
	"shoal/internal/wire/remote"
)

// adopt reads the settings that nodes are to start with, as they will. It logs the
// tool in with their password unless it has one, and returns their guards. One that
// was in force may go only by name: a forgotten flag or variable opens nothing.
func (l *Local) adopt(settings, former []string) (guards []string, err error) {
	args := settings
	if l.Dialer.TLS != nil {
		args = slices.Concat(settings, []string{"--tls-port", "1"})
	}
	store, err := config.Load(args, os.Environ())
	if err != nil {
		return nil, err
	}
	l.logIn(store.Current())
	guards = store.Current().Guards()
	for _, guard := range former {
		named := slices.ContainsFunc(settings, func(arg string) bool {
			name, _, _ := strings.Cut(arg, "=")
			return strings.EqualFold(name, "--"+guard)
		})
		if !named && !slices.Contains(guards, guard) {
			again, off := "give it again", `""`
			switch guard {
			case "tls-port":
				again, off = "give the TLS options again", "0"
			case "user":
				off = `"default on nopass ~* &* +@all"`
			}
			return nil, fmt.Errorf("the cluster in %s last ran with %s, and would now start without: %s, or drop it with -- --%s %s", l.Dir, guard, again, guard, off)
		}
	}
	return guards, nil
}

func (l *Local) logIn(settings *config.Settings) {
	if l.Dialer.User == "" {
		l.Dialer.Password = cmp.Or(l.Dialer.Password, settings.RequirePass)
	}
}

// awaitStart waits for a node to answer. A refused login will not get better.
func (l *Local) awaitStart(ctx context.Context, address string) (refusal error) {
	err := l.awaitNode(ctx, address, "start", func(ctx context.Context, client *redis.Client) error {
		err := client.Ping(ctx).Err()
		if redis.IsAuthError(err) {
			refusal = fmt.Errorf("%w; put the nodes' password in SHOALCLI_AUTH, and name their user with --user", remote.Explain(address, err))
			return nil
		}
		return err
	})
	return cmp.Or(err, refusal)
}
