package transport

import (
	"fmt"
	"log/slog"
	"math"

	"golang.org/x/sys/unix"

	"shoal/internal/config"
)

// mostReserved is how many descriptors clients cannot take, unless that is over
// a third of all. They are for the data files and the links to other nodes.
const mostReserved = 512

// fitDescriptors keeps maxclients within the limit on open files, now and later.
func fitDescriptors(settings *config.Store, logger *slog.Logger) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return fmt.Errorf("cannot read the limit on open files: %w", err)
	}
	files := int(min(limit.Cur, math.MaxInt32))
	room := files - min(mostReserved, files/3)
	if settings.Current().MaxClients > room {
		logger.Warn("maxclients is lowered to fit the limit on open files; raise that with ulimit -n", "maxclients", room, "files", files)
		settings.Record(func(next *config.Settings) { next.MaxClients = room })
	}
	settings.Check(func(_, next *config.Settings) error {
		if next.MaxClients > room {
			return fmt.Errorf("The operating system is not able to handle the specified number of clients, try with %d", room)
		}
		return nil
	})
	return nil
}
