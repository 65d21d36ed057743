package config

// HTTP holds the settings of the port for metrics, probes and the dashboard.
type HTTP struct {
	HTTPPort         int
	HTTPAllowedHosts string
	HTTPPprof        bool
}

func httpSettings() []setting {
	return []setting{
		{
			name: "http-port", effect: works, change: atStart, initial: "0",
			value: integer(func(s *Settings) *int { return &s.HTTPPort }, 0, 65535),
			doc:   "The port for metrics, probes and the dashboard, on each address in `bind`. It speaks HTTPS if `tls-port` is set. 0 means none.",
		},
		{
			name: "http-allowed-hosts", effect: works,
			value: text(func(s *Settings) *string { return &s.HTTPAllowedHosts }, "names").asList(),
			doc:   "The host names, besides `localhost`, by which it may be read without a password. `*` is any name.",
		},
		{
			name: "http-pprof", effect: works, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.HTTPPprof }),
			doc:   "Serves the Go runtime's profiles under `/debug/pprof/`.",
		},
	}
}
