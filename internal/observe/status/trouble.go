package status

import (
	"cmp"
	"slices"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/observe/activity"
)

const (
	// mostListed is the length of each list, and how many entries a node gives unless asked for more.
	mostListed = 10
	// mostSlowRead is how many entries of a slow log are read, since some are left out.
	mostSlowRead = 128
)

// HotKey is a key that is used often. Here and below, users' bytes are escaped: see shown.
type HotKey struct {
	Key  string      `json:"key"`
	DB   database.ID `json:"db"`
	Slot int64       `json:"slot"`
	// Node is the id of the node that serves most of PerSecond, which covers all nodes.
	Node            string  `json:"node"`
	PerSecond       float64 `json:"per_second"`
	WritesPerSecond float64 `json:"writes_per_second"`
}

// BigKey is a key that takes much memory, as of its master's last scan.
type BigKey struct {
	Key    string      `json:"key"`
	DB     database.ID `json:"db"`
	Slot   int64       `json:"slot"`
	Node   string      `json:"node"`
	Type   string      `json:"type"`
	Bytes  int64       `json:"bytes"`
	Length int64       `json:"length"`
}

// SlowCommand is an entry of a node's SLOWLOG.
type SlowCommand struct {
	// ID is the entry's in its node's log.
	ID           int64     `json:"id"`
	Time         time.Time `json:"time"`
	Node         string    `json:"node"`
	Microseconds int64     `json:"microseconds"`
	Args         []string  `json:"args"`
	Client       string    `json:"client"`
	ClientName   string    `json:"client_name"`
}

func hotKeys(samples []*sample) []HotKey {
	keys, places, busiest := []HotKey{}, map[database.Key]int{}, map[database.Key]float64{}
	for _, s := range samples {
		for _, r := range s.reply(PartHotKeys).HotKeys() {
			name, rate := database.Key{DB: r.DB, Name: shownKey(r.Key, r.Cut)}, r.PerSecond
			if _, listed := places[name]; !listed {
				places[name], keys = len(keys), append(keys, HotKey{Key: name.Name, DB: r.DB, Slot: int64(r.Slot)})
			}
			key := &keys[places[name]]
			key.PerSecond += rate
			key.WritesPerSecond += r.WritesPerSecond
			if rate >= busiest[name] {
				key.Node, busiest[name] = s.node.ID, rate
			}
		}
	}
	return first(keys, func(a, b HotKey) int { return cmp.Compare(b.PerSecond, a.PerSecond) })
}

func bigKeys(samples []*sample) []BigKey {
	keys := []BigKey{}
	for _, s := range samples {
		for _, r := range s.reply(PartBigKeys).BigKeys() {
			keys = append(keys, BigKey{Key: shownKey(r.Key, r.Cut), DB: r.DB, Slot: int64(r.Slot), Node: s.node.ID, Type: r.Type, Bytes: r.Bytes, Length: r.Length})
		}
	}
	return first(keys, func(a, b BigKey) int { return cmp.Compare(b.Bytes, a.Bytes) })
}

// slowCommands returns the latest, without a replica's copies of writes, and without the
// watchers' own questions, which 0.1.0 logs.
func slowCommands(samples []*sample) []SlowCommand {
	commands := []SlowCommand{}
	for _, s := range samples {
		for _, entry := range s.reply(PartSlow).List() {
			fields := entry.List()
			if len(fields) < 6 || fields[4].Text() == "master:0" || fields[5].Text() == activity.WatcherName {
				continue
			}
			command := SlowCommand{
				ID: fields[0].Int(), Time: time.Unix(fields[1].Int(), 0), Node: s.node.ID, Microseconds: fields[2].Int(),
				Args: []string{}, Client: shown(fields[4].Text()), ClientName: shown(fields[5].Text()),
			}
			for _, arg := range fields[3].List() {
				command.Args = append(command.Args, shownArgument(arg.Text()))
			}
			commands = append(commands, command)
		}
	}
	return first(commands, func(a, b SlowCommand) int { return b.Time.Compare(a.Time) })
}

func first[T any](items []T, order func(a, b T) int) []T {
	slices.SortStableFunc(items, order)
	return items[:min(len(items), mostListed)]
}
