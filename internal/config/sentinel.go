package config

import "time"

// Sentinel holds the settings for clients that follow one master.
type Sentinel struct {
	SentinelPort         int
	SentinelAnnouncePort int
	SentinelTLS          bool
	SentinelAnonymous    bool
	RoleChangeProgram    string
	RoleChangeTimeout    time.Duration
}

func sentinelSettings() []setting {
	return []setting{
		{
			name: "sentinel-port", effect: works, change: atStart, initial: "0",
			value: integer(func(s *Settings) *int { return &s.SentinelPort }, 0, 65535),
			doc:   "The port for [Sentinel clients](sentinel.md), on each address in `bind`. It needs `cluster-enabled`. 0 means none.",
		},
		{
			name: "sentinel-announce-port", effect: works, initial: "0",
			value: integer(func(s *Settings) *int { return &s.SentinelAnnouncePort }, 0, 65535),
			doc:   "The port by which clients reach `sentinel-port` through NAT. 0 means the same.",
		},
		{
			name: "sentinel-tls", effect: works, change: atStart, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.SentinelTLS }),
			doc:   "Makes `sentinel-port` speak TLS if `tls-port` is set.",
		},
		{
			name: "sentinel-anonymous", effect: works, change: atStart, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.SentinelAnonymous }),
			doc:   "Lets anyone ask `sentinel-port` for addresses without logging in, and nobody start a failover there.",
		},
		{
			name: "role-change-program", effect: works, change: protected,
			value: text(func(s *Settings) *string { return &s.RoleChangeProgram }, "path"),
			doc:   "A program to [run when the node's role changes](sentinel.md#moving-a-virtual-ip). It is a path, not a shell line.",
		},
		{
			name: "role-change-timeout", effect: works, change: atStart, initial: "10000",
			value: milliseconds(func(s *Settings) *time.Duration { return &s.RoleChangeTimeout }, 1, 3_600_000),
			doc:   "How long `role-change-program` may run before it is killed.",
		},
	}
}
