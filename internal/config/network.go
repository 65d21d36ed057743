package config

import (
	"errors"
	"io/fs"
	"math"
	"strconv"
	"strings"
	"time"
)

// Network holds where the server listens, and the limits on its clients.
type Network struct {
	Bind                    []string
	Port                    int
	UnixSocket              string
	UnixSocketPerm          fs.FileMode
	UnixSocketGroup         string
	ProtectedMode           bool
	MaxClients              int
	Timeout                 time.Duration
	TCPKeepalive            time.Duration
	TCPBacklog              int
	ProtoMaxBulkLen         int
	ClientQueryBufferLimit  int
	ClientOutputBufferLimit OutputLimits
	MaxMemoryClients        Share
	TrackingTableMaxKeys    int
	IOThreads               int
	HTTP
}

func networkSettings() []setting {
	return append([]setting{
		{
			name: "bind", effect: works, change: atStart, initial: "127.0.0.1",
			value: addresses(func(s *Settings) *[]string { return &s.Bind }),
			doc:   "The addresses to listen on. `*` is every IPv4 address and `::*` every IPv6 one; a leading `-` lets an address be missing.",
		},
		{
			name: "port", effect: works, change: atStart, initial: "6379",
			value: integer(func(s *Settings) *int { return &s.Port }, 0, 65535),
			doc:   "The port for clients without TLS. 0 means none.",
		},
		{
			name: "unixsocket", effect: works, change: atStart,
			value: text(func(s *Settings) *string { return &s.UnixSocket }, "path"),
			doc:   "A Unix socket for clients.",
		},
		{
			name: "unixsocketperm", effect: works, change: atStart, initial: "0",
			value: permissions(func(s *Settings) *fs.FileMode { return &s.UnixSocketPerm }),
			doc:   "Its permissions. 0 leaves them to the umask.",
		},
		{
			name: "unixsocketgroup", effect: works, change: atStart,
			value: text(func(s *Settings) *string { return &s.UnixSocketGroup }, "name"),
			doc:   "The group that owns it.",
		},
		{
			name: "protected-mode", effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.ProtectedMode }),
			doc:   "Refuses clients that are not on loopback, while the default user has no password.",
		},
		{
			name: "maxclients", effect: works, initial: "10000",
			value: integer(func(s *Settings) *int { return &s.MaxClients }, 1, math.MaxInt32),
			doc:   "The most clients at once. It is lowered to fit the limit on open files.",
		},
		{
			name: "timeout", effect: works, initial: "0",
			value: seconds(func(s *Settings) *time.Duration { return &s.Timeout }, 0, math.MaxInt32),
			doc:   "Closes a client that has been idle this long, or has sent less than 1 KiB of an unfinished request in that time. 0 means never.",
		},
		{
			name: "tcp-keepalive", effect: works, initial: "300",
			value: seconds(func(s *Settings) *time.Duration { return &s.TCPKeepalive }, 0, math.MaxInt32),
			doc:   "The idle time before TCP probes a client. 0 turns the probes off.",
		},
		{
			name: "tcp-backlog", effect: works, change: atStart, initial: "511",
			value: integer(func(s *Settings) *int { return &s.TCPBacklog }, 0, math.MaxInt32),
			doc:   "How many connections may wait to be accepted.",
		},
		{
			name: "proto-max-bulk-len", effect: works, initial: "512mb",
			value: memory(func(s *Settings) *int { return &s.ProtoMaxBulkLen }, 1<<20, MaxBulkLen),
			doc:   "The longest argument, and the longest string value.",
		},
		{
			name: "client-query-buffer-limit", effect: works, initial: "1gb",
			value: memory(func(s *Settings) *int { return &s.ClientQueryBufferLimit }, 1<<20, math.MaxInt64),
			doc:   "Closes a client with this much input that has not been run.",
		},
		{
			name: "client-output-buffer-limit", effect: works, initial: "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60",
			value: outputLimits(func(s *Settings) *OutputLimits { return &s.ClientOutputBufferLimit }),
			doc:   "Closes a client whose unsent replies pass the hard limit, or stay past the soft one. 0 means no limit.",
		},
		{
			name: "maxmemory-clients", effect: works, initial: "0",
			value: share(func(s *Settings) *Share { return &s.MaxMemoryClients }),
			doc:   "Closes the largest clients while the buffers of all pass this size, or this share of `maxmemory`. 0 means a third of the memory that data leaves free.",
		},
		{
			name: "tracking-table-max-keys", effect: works, initial: "1000000",
			value: integer(func(s *Settings) *int { return &s.TrackingTableMaxKeys }, 0, math.MaxInt64),
			doc:   "The most keys that are remembered for client-side caches. Past it, some are invalidated early. 0 means no limit.",
		},
		{
			name: "io-threads", effect: works, change: atStart, initial: "0",
			value: integer(func(s *Settings) *int { return &s.IOThreads }, 0, 256),
			doc:   "The number of event loops. 0 means one a core.",
		},
	}, httpSettings()...)
}

// MaxBulkLen is the highest proto-max-bulk-len. A key and a value that long fit one block of the arena.
const MaxBulkLen = 1000 << 20

const maxBindAddresses = 16

func addresses(field func(*Settings) *[]string) value {
	return typed(field, "addresses", func(text string) ([]string, error) {
		list := strings.Fields(text)
		if len(list) == 0 || len(list) > maxBindAddresses {
			return nil, errors.New("argument must be 1 to 16 addresses")
		}
		return list, nil
	}, func(list []string) string { return strings.Join(list, " ") }).asList()
}

func permissions(field func(*Settings) *fs.FileMode) value {
	return typed(field, "octal, 0 to 777", func(text string) (fs.FileMode, error) {
		mode, err := strconv.ParseUint(text, 8, 9)
		if err != nil {
			return 0, errors.New("argument must be an octal number between 0 and 777")
		}
		return fs.FileMode(mode), nil
	}, func(mode fs.FileMode) string { return strconv.FormatUint(uint64(mode), 8) })
}
