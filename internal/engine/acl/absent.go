package acl

import (
	"slices"
	"strings"
)

// absent are the commands and categories that Redis 8.8 or Valkey 9.1 has, and Shoal has not.
var absent = strings.Fields(`
	module|load module|loadex module|unload client|import-source cluster|syncslots trimslots sentinel
	hotkeys hotkeys|get hotkeys|help hotkeys|reset hotkeys|start hotkeys|stop
	arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset arnext arop arring arscan arseek arset
	vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim
	@array @json @search @timeseries @cms @topk @tdigest`)

// absentModules are the prefixes of the commands of the modules that come with Redis 8.
var absentModules = []string{"json.", "ft.", "_ft.", "ts.", "cms.", "topk.", "tdigest."}

// Absent reports whether a name in lower case is one of Redis's or Valkey's that Shoal
// lacks. Settings that are written for them may name it, to no effect. Any other unknown
// name is taken for a mistake, since a mistyped -flushall would leave the command open.
func Absent(name string) bool {
	return slices.Contains(absent, name) ||
		isWord(name) && slices.ContainsFunc(absentModules, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
