package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"shoal/internal/base/database"
)

// mostMoves is how many open moves the text lists.
const mostMoves = 10

// mostDatabases is how many databases have their keys counted in the text.
const mostDatabases = 16

// String writes the assessment for a terminal: a line for each node, the open
// moves, and last, where the eye rests, the risks and the verdict.
func (a Assessment) String() string {
	var text strings.Builder
	a.writeNodes(&text)
	a.writeMoves(&text)
	a.writeFollowers(&text)
	text.WriteByte('\n')
	for _, risk := range a.Risks {
		fmt.Fprintf(&text, "%-9s %s\n%9s %s\n", strings.ToUpper(string(risk.Grade)), risk.Problem, "", risk.Advice)
	}
	if len(a.Risks) > 0 {
		text.WriteByte('\n')
	}
	a.writeVerdict(&text)
	return text.String()
}

func (r *Report) writeNodes(text *strings.Builder) {
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = plain(cmp.Or(cell, "-"))
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // A strings.Builder does not fail.
	}
	row("NODE", "ID", "ROLE", "ZONE", "VOTE", "KEYS", "MEMORY", "LAG", "STATE", "SLOTS")
	for shard, node := range r.Nodes() {
		name, role := "  "+node.Address, "replica"
		var vote, keys, memory, lag, owned string
		if node == &shard.Master {
			name, role, owned = node.Address, "master", humanize.Comma(int64(shard.Slots.Len()))
			if len(shard.Slots) > 0 {
				owned += " (" + some(shard.Slots.Strings()) + ")"
			}
		}
		if node.ID == r.Leader {
			vote = "leader"
		} else if node.Voter {
			vote = "voter"
		}
		if f := node.Facts; f != nil {
			keys, memory = humanize.Comma(f.Keys), humanize.IBytes(uint64(f.Memory))
			if f.Tier.Keys > 0 {
				memory += " + " + humanize.IBytes(uint64(f.Tier.Used)) + " on disk"
			}
		}
		if node.Lag != nil {
			lag = humanize.IBytes(uint64(*node.Lag))
		}
		row(name, fmt.Sprintf("%.8s", node.ID), role, node.Zone, vote, keys, memory, lag, state(shard, node), owned)
	}
	_ = table.Flush()
	for _, node := range r.Nodes() {
		if node.Facts == nil { // Its whole id is what removes it.
			fmt.Fprintf(text, "\n%s", plain(fmt.Sprintf("%s (%s): %s", node.Address, node.ID, node.Error)))
		}
	}
	if !strings.HasSuffix(text.String(), "\n") {
		text.WriteByte('\n')
	}
}

func state(shard *Shard, node *Node) string {
	switch {
	case node.Refused && !node.Failed:
		return "REFUSED"
	case node.Facts == nil:
		return "DOWN"
	case node.Failed:
		return "CUT OFF"
	case node.Facts.Syncing:
		return "syncing"
	case node.Facts.Loading:
		return "loading"
	case node.Facts.Down:
		return "CLUSTERDOWN"
	case node == &shard.Master:
		return "up"
	case !node.InSync:
		return "OUT OF SYNC"
	case shard.Async:
		return "async"
	}
	return "in sync"
}

func (r *Report) writeMoves(text *strings.Builder) {
	if len(r.Moves) > 0 {
		text.WriteString("\nOpen moves:\n")
	}
	for _, move := range r.Moves[:min(len(r.Moves), mostMoves)] {
		how := "key by key"
		switch {
		case move.Kind == WholeSlots:
			how = "whole slots, " + move.State
		case !move.Importing:
			how += ", marked on the source only"
		case !move.Migrating:
			how += ", marked on the target only"
		}
		fmt.Fprintf(text, "  %s\n", plain(fmt.Sprintf("%s from %s to %s: %s", some(move.Slots.Strings()), r.addressOf(move.From), r.addressOf(move.To), how)))
	}
	if rest := len(r.Moves) - mostMoves; rest > 0 {
		fmt.Fprintf(text, "  and %d more\n", rest)
	}
}

func (a Assessment) writeVerdict(text *strings.Builder) {
	var nodes, up, voters, voting int
	var keys int64
	byDatabase := map[database.ID]int64{}
	for shard, node := range a.Nodes() {
		if nodes++; node.Voter {
			voters++
		}
		if !node.Up() {
			continue
		}
		if up++; node.Voter {
			voting++
		}
		if node == &shard.Master {
			keys += node.Facts.Keys
			for db, n := range node.Facts.KeysByDatabase {
				byDatabase[db] += n
			}
		}
	}
	if byDatabase[0] < keys {
		var shares []string
		for _, db := range slices.Sorted(maps.Keys(byDatabase)) {
			shares = append(shares, humanize.Comma(byDatabase[db])+" in "+db.String())
		}
		if rest := len(shares) - mostDatabases; rest > 0 {
			shares = append(shares[:mostDatabases], "and "+Count(rest, "more database"))
		}
		fmt.Fprintf(text, "Keys by database: %s.\n", strings.Join(shares, "; "))
	}
	if a.Sentinel != "" {
		fmt.Fprintf(text, "Sentinel name: %s.\n", plain(a.Sentinel))
	}
	verdict := "Unhealthy"
	if a.Healthy {
		verdict = "Healthy"
	}
	fmt.Fprintf(text, "%s. Shards: %d. Nodes up: %d of %d. Voters up: %d of %d. Keys in service: %s.\n",
		verdict, len(a.Shards), up, nodes, voting, voters, humanize.Comma(keys))
}
