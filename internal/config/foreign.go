package config

import (
	"maps"
	"slices"
)

// foreignSettings are the settings of Redis 7 and 8 and of Valkey 9 that mean
// nothing here. They are kept as text, so that stock files load and tools can
// read back what they set.
func foreignSettings() []setting {
	return untyped(ignored, map[string]string{
		"active-defrag-cycle-max":                      "25",
		"active-defrag-cycle-min":                      "1",
		"active-defrag-cycle-us":                       "500",
		"active-defrag-ignore-bytes":                   "104857600",
		"active-defrag-max-scan-fields":                "1000",
		"active-defrag-threshold-lower":                "10",
		"active-defrag-threshold-upper":                "100",
		"active-expire-effort":                         "1",
		"activedefrag":                                 "no",
		"activerehashing":                              "yes",
		"always-show-logo":                             "no",
		"aof-load-corrupt-tail-max-size":               "0",
		"aof-rewrite-cpulist":                          "",
		"aof-rewrite-incremental-fsync":                "yes",
		"aof-timestamp-enabled":                        "no",
		"aof-use-rdb-preamble":                         "yes",
		"aof_rewrite_cpulist":                          "",
		"array-slice-size":                             "4096",
		"array-sparse-kmax":                            "10",
		"array-sparse-kmin":                            "5",
		"bgsave-cpulist":                               "",
		"bgsave_cpulist":                               "",
		"bind-source-addr":                             "",
		"bio-cpulist":                                  "",
		"bio_cpulist":                                  "",
		"cluster-allow-pubsubshard-when-down":          "yes",
		"cluster-announce-client-ipv4":                 "",
		"cluster-announce-client-ipv6":                 "",
		"cluster-announce-client-port":                 "0",
		"cluster-announce-client-tls-port":             "0",
		"cluster-announce-human-nodename":              "",
		"cluster-blacklist-ttl":                        "60",
		"cluster-compatibility-sample-ratio":           "0",
		"cluster-config-save-behavior":                 "sync",
		"cluster-link-sendbuf-limit":                   "0",
		"cluster-manual-failover-timeout":              "5000",
		"cluster-replica-validity-factor":              "10",
		"cluster-slave-validity-factor":                "10",
		"cluster-slot-migration-handoff-max-lag-bytes": "1048576",
		"cluster-slot-migration-log-max-len":           "1000",
		"cluster-slot-migration-write-pause-timeout":   "10000",
		"crash-log-enabled":                            "yes",
		"crash-memcheck-enabled":                       "yes",
		"daemonize":                                    "no",
		"disable-thp":                                  "yes",
		"dual-channel-replication-enabled":             "no",
		"dynamic-hz":                                   "yes",
		"enable-module-command":                        "no",
		"enable-protected-configs":                     "no",
		"events-per-io-thread":                         "",
		"extended-redis-compatibility":                 "no",
		"gopher-enabled":                               "",
		"hash-seed":                                    "",
		"hide-user-data-from-log":                      "yes",
		"hz":                                           "10",
		"ignore-warnings":                              "",
		"import-mode":                                  "no",
		"io-threads-do-reads":                          "",
		"jemalloc-bg-thread":                           "no",
		"key-memory-histograms":                        "no",
		"lazyfree-lazy-eviction":                       "yes",
		"lazyfree-lazy-expire":                         "yes",
		"lazyfree-lazy-server-del":                     "yes",
		"lazyfree-lazy-user-del":                       "yes",
		"lazyfree-lazy-user-flush":                     "yes",
		"list-max-ziplist-entries":                     "",
		"list-max-ziplist-value":                       "",
		"loadmodule":                                   "",
		"locale-collate":                               "",
		"log-format":                                   "legacy",
		"log-timestamp-format":                         "legacy",
		"lookahead":                                    "16",
		"lua-replicate-commands":                       "",
		"max-new-connections-per-cycle":                "10",
		"max-new-tls-connections-per-cycle":            "1",
		"maxmemory-eviction-tenacity":                  "10",
		"min-io-threads-avoid-copy-reply":              "",
		"min-string-size-avoid-copy-reply":             "",
		"min-string-size-avoid-copy-reply-threaded":    "",
		"mptcp":                                  "no",
		"no-appendfsync-on-rewrite":              "no",
		"oom-score-adj":                          "no",
		"oom-score-adj-values":                   "0 200 800",
		"prefetch-batch-max-size":                "16",
		"proc-title-template":                    "",
		"propagation-error-behavior":             "ignore",
		"rdb-del-sync-files":                     "no",
		"rdb-save-incremental-fsync":             "yes",
		"rdb-version-check":                      "strict",
		"rdma-bind":                              "",
		"rdma-completion-vector":                 "-1",
		"rdma-port":                              "0",
		"rdma-rx-size":                           "1048576",
		"repl-disable-tcp-nodelay":               "no",
		"repl-diskless-sync-delay":               "5",
		"repl-diskless-sync-max-replicas":        "0",
		"repl-mptcp":                             "no",
		"replica-announced":                      "yes",
		"replica-full-sync-buffer-limit":         "0",
		"replica-ignore-disk-write-errors":       "no",
		"replica-ignore-maxmemory":               "yes",
		"replica-lazy-flush":                     "yes",
		"sanitize-dump-payload":                  "no",
		"server-cpulist":                         "",
		"server_cpulist":                         "",
		"set-proc-title":                         "no",
		"shutdown-on-sigint":                     "default",
		"shutdown-on-sigterm":                    "default",
		"slave-ignore-maxmemory":                 "yes",
		"slave-lazy-flush":                       "yes",
		"slot-migration-max-failover-repl-bytes": "0",
		"slowlog-entry-max-argc":                 "32",
		"slowlog-entry-max-string-len":           "128",
		"socket-mark-id":                         "0",
		"supervised":                             "no",
		"syslog-enabled":                         "no",
		"syslog-facility":                        "local0",
		"syslog-ident":                           "shoal",
		"vset-force-single-threaded-execution":   "no",
	})
}

// untyped makes settings without fields, from their names and defaults.
func untyped(e effect, initials map[string]string) []setting {
	var settings []setting
	for _, name := range slices.Sorted(maps.Keys(initials)) {
		settings = append(settings, setting{name: name, effect: e, initial: initials[name], value: value{
			list:   true,
			format: func(s *Settings) string { return s.texts[name] },
			parse: func(s *Settings, text string) error {
				s.texts[name] = text
				return nil
			},
		}})
	}
	return settings
}

// isFileOnly reports whether name is a directive that CONFIG does not know.
func isFileOnly(name string) bool {
	return name == "loadmodule" || name == "rename-command" || name == "user"
}
