package activity

import "strings"

// WatcherName is the client name of the dashboard's and the status command's
// connections. The slow log leaves out their questions, which would crowd out its entries.
const WatcherName = "shoal-watcher"

// IsWatching reports whether a command, named as in INFO commandstats, is one that
// monitors and replicas send unasked. A proxy checks a viewer's rules between MULTI and DISCARD.
func IsWatching(name string) bool {
	switch command, _, _ := strings.Cut(strings.ToLower(name), "|"); command {
	case "info", "cluster", "latency", "slowlog", "topkeys", "hello", "auth", "multi", "discard", "replconf":
		return true
	}
	return false
}
