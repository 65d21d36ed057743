package config

import "time"

// Proxy holds the settings of the port on which a node shows its cluster as one server.
type Proxy struct {
	ProxyPort             int
	ProxyTLS              bool
	ProxyRequestTimeout   time.Duration
	ProxyLooseOrder       bool
	ProxyReadFromReplicas bool
}

func proxySettings() []setting {
	return []setting{
		{
			name: "proxy-port", effect: works, change: atStart, initial: "0",
			value: integer(func(s *Settings) *int { return &s.ProxyPort }, 0, 65535),
			doc:   "The port on which the node shows [the whole cluster as one server](proxy.md), on each address in `bind`. It needs `cluster-enabled`. 0 means none.",
		},
		{
			name: "proxy-tls", effect: works, change: atStart, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.ProxyTLS }),
			doc:   "Makes `proxy-port` speak TLS if `tls-port` is set.",
		},
		{
			name: "proxy-request-timeout", effect: works, change: atStart, initial: "10000",
			value: milliseconds(func(s *Settings) *time.Duration { return &s.ProxyRequestTimeout }, 100, 3_600_000),
			doc:   "How long `proxy-port` holds a request while its shard fails over, and waits for a silent node.",
		},
		{
			name: "proxy-loose-order", effect: works, change: atStart, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.ProxyLooseOrder }),
			doc:   "Makes `proxy-port` keep only the order of each key's commands in a pipeline, and split `MSET`, `MGET` and `DEL` by slot. This is faster.",
		},
		{
			name: "proxy-read-from-replicas", effect: works, change: atStart, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.ProxyReadFromReplicas }),
			doc:   "Makes `proxy-port` send [reads to replicas](proxy.md#reads-from-replicas), whose replies may be stale.",
		},
	}
}
