package config

import (
	"math"
	"time"

	"shoal/internal/base/database"
)

// General holds the settings of the process. Dir is absolute after Load;
// resolve the file names with Settings.Path.
type General struct {
	Dir                         string
	Databases, ClusterDatabases int
	LogLevel                    LogLevel
	LogFile                     string
	PidFile                     string
	EnableDebugCommand          Access
	NotifyKeyspaceEvents        Events
	BusyReplyThreshold          time.Duration
	ExpireJitterPercent         int64
}

// LogLevel is the least severe kind of event that is logged.
type LogLevel string

// The log levels, from the most talkative.
const (
	LogDebug   LogLevel = "debug"
	LogVerbose LogLevel = "verbose"
	LogNotice  LogLevel = "notice"
	LogWarning LogLevel = "warning"
	LogNothing LogLevel = "nothing"
)

// Access says which connections may use a guarded command.
type Access string

// The kinds of access.
const (
	AccessNone  Access = "no"
	AccessAll   Access = "yes"
	AccessLocal Access = "local"
)

func generalSettings() []setting {
	return []setting{
		{
			name: "dir", effect: works, change: protected, initial: ".",
			value: text(func(s *Settings) *string { return &s.Dir }, "path"),
			doc:   "The directory of the data files. It must exist.",
		},
		{
			name: "databases", effect: works, change: atStart, initial: "16",
			value: integer(func(s *Settings) *int { return &s.Databases }, 1, database.Max),
			doc:   "The number of [databases](databases.md) of a standalone node or a Sentinel group.",
		},
		{
			name: "cluster-databases", effect: works, change: atStart, initial: "16",
			value: integer(func(s *Settings) *int { return &s.ClusterDatabases }, 1, database.Max),
			doc:   "The number of databases in a cluster. Give every node the same.",
		},
		{
			name: "loglevel", effect: works, initial: "notice",
			value: oneOf(func(s *Settings) *LogLevel { return &s.LogLevel }, LogDebug, LogVerbose, LogNotice, LogWarning, LogNothing),
			doc:   "The least severe events that are logged.",
		},
		{
			name: "logfile", effect: works, change: atStart, initial: "",
			value: text(func(s *Settings) *string { return &s.LogFile }, "path"),
			doc:   "The file that the log is appended to. Empty means standard output.",
		},
		{
			name: "pidfile", effect: works, change: atStart, initial: "",
			value: text(func(s *Settings) *string { return &s.PidFile }, "path"),
			doc:   "A file that holds the process id while the server runs.",
		},
		{
			name: "notify-keyspace-events", effect: works, initial: "",
			value: typed(func(s *Settings) *Events { return &s.NotifyKeyspaceEvents }, "letters", parseEvents, formatEvents),
			doc:   "The [keyspace notifications](pubsub.md#keyspace-notifications) that are published.",
		},
		{
			name: "expire-jitter-percent", effect: works, initial: "0",
			value: integer(func(s *Settings) *int64 { return &s.ExpireJitterPercent }, 0, 100),
			doc:   "The most by which a relative expiry time is shortened at random, so that keys [do not expire together](caching.md#many-keys-expire-at-once).",
		},
		{
			name: "enable-debug-command", effect: works, change: atStart, initial: "no",
			value: oneOf(func(s *Settings) *Access { return &s.EnableDebugCommand }, AccessNone, AccessAll, AccessLocal),
			doc:   "Who may run DEBUG. `local` means connections from loopback.",
		},
		{
			name: "busy-reply-threshold", aliases: []string{"lua-time-limit"}, effect: works, initial: "5000",
			value: milliseconds(func(s *Settings) *time.Duration { return &s.BusyReplyThreshold }, 0, math.MaxInt64/int64(time.Millisecond)),
			doc:   "How long a [script](scripts.md) runs before those who wait for it get `BUSY`. 0 means never.",
		},
	}
}
