package proxy

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/wire/resp"
)

// This file makes one reply out of the nodes' reports on themselves.

func membersOf(aggregate resp.Frame) (all []resp.Frame) {
	for _, rest := aggregate.Members(); len(rest) > 0; {
		all = append(all, rest.Next())
	}
	return all
}

// fieldOf returns a value of a map, which RESP2 gives as a list, or nothing.
func fieldOf(aggregate resp.Frame, name string) resp.Frame {
	for _, rest := aggregate.Members(); len(rest) > 0; {
		if key, value := rest.Next(), rest.Next(); string(key.Text()) == name {
			return value
		}
	}
	return nil
}

func number(value resp.Frame) float64 {
	n, _ := strconv.ParseFloat(string(value.Text()), 64)
	return n
}

func summing(merge merger) func(*resp.Writer, reports) {
	return func(w *resp.Writer, all reports) { merge(w, all.replies, nil) }
}

// count returns the last argument that is a number, or the usual 10. The nodes have checked it.
func (all reports) count() int {
	for _, arg := range slices.Backward(all.args) {
		if n, err := strconv.Atoi(arg); err == nil {
			return n
		}
	}
	return 10
}

// writeTop writes so many of the lists' entries, or all for a negative count, the highest first.
func writeTop(w *resp.Writer, lists []resp.Frame, count int, rank func(entry resp.Frame) resp.Frame) {
	type ranked struct {
		entry resp.Frame
		rank  float64
	}
	var all []ranked
	for _, list := range lists {
		for _, entry := range membersOf(list) {
			all = append(all, ranked{entry, number(rank(entry))})
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(b.rank, a.rank) })
	if count >= 0 {
		all = all[:min(count, len(all))]
	}
	w.Array(len(all))
	for _, r := range all {
		w.Buf = append(w.Buf, r.entry...)
	}
}

func byField(name string) func(resp.Frame) resp.Frame {
	return func(entry resp.Frame) resp.Frame { return fieldOf(entry, name) }
}

func latestCommands(w *resp.Writer, all reports) {
	writeTop(w, all.replies, all.count(), func(entry resp.Frame) resp.Frame { return membersOf(entry)[1] })
}

func latestRefusals(w *resp.Writer, all reports) {
	writeTop(w, all.replies, all.count(), byField("timestamp-last-updated"))
}

func hotKeys(w *resp.Writer, all reports) {
	writeTop(w, all.replies, all.count(), byField("ops-per-sec"))
}

// column returns one field of each reply.
func (all reports) column(name string) (values []resp.Frame) {
	for _, reply := range all.replies {
		values = append(values, fieldOf(reply, name))
	}
	return values
}

func bigKeys(measure string) func(*resp.Writer, reports) {
	return func(w *resp.Writer, all reports) {
		w.Map(3)
		least(w.Field("scanned-at"), all.column("scanned-at"), nil)
		sum(w.Field("scanned-keys"), all.column("scanned-keys"), nil)
		writeTop(w.Field("keys"), all.column("keys"), all.count(), byField(measure))
	}
}

// eachText gives the nodes' texts one after another.
func eachText(w *resp.Writer, all reports) {
	var parts []string
	for i, reply := range all.replies {
		parts = append(parts, "# "+all.from[i]+"\n"+strings.TrimSuffix(textOf(reply), "\n")+"\n")
	}
	w.Text(strings.Join(parts, "\n"))
}

// textOf leaves out the format that RESP3 puts before a text.
func textOf(reply resp.Frame) string {
	if reply.Is('=') {
		return strings.TrimPrefix(string(reply.Text()), "txt:")
	}
	return string(reply.Text())
}

func latestSpikes(w *resp.Writer, all reports) {
	type spikes struct{ at, latest, longest, total, count int64 }
	events := map[string]spikes{}
	for _, reply := range all.replies {
		for _, row := range membersOf(reply) {
			_, fields := row.Members()
			name := string(fields.Next().Text())
			s, at, latest := events[name], fields.Next().Int(), fields.Next().Int()
			if at > s.at || at == s.at && latest > s.latest {
				s.at, s.latest = at, latest
			}
			s.longest, s.total, s.count = max(s.longest, fields.Next().Int()), s.total+fields.Next().Int(), s.count+fields.Next().Int()
			events[name] = s
		}
	}
	w.Array(len(events))
	for _, name := range slices.Sorted(maps.Keys(events)) {
		s := events[name]
		w.Array(6)
		w.BulkString(name)
		for _, n := range []int64{s.at, s.latest, s.longest, s.total, s.count} {
			w.Int(n)
		}
	}
}

// spikeHistory keeps the longest of each second, as a node does.
func spikeHistory(w *resp.Writer, all reports) {
	longest := map[int64]int64{}
	for _, reply := range all.replies {
		for _, spike := range membersOf(reply) {
			_, fields := spike.Members()
			second := fields.Next().Int()
			longest[second] = max(longest[second], fields.Next().Int())
		}
	}
	w.Array(len(longest))
	for _, second := range slices.Sorted(maps.Keys(longest)) {
		w.Array(2)
		w.Int(second)
		w.Int(longest[second])
	}
}

func histograms(w *resp.Writer, all reports) {
	calls, buckets := map[string]int64{}, map[string]map[int64]int64{}
	for _, reply := range all.replies {
		for pair := range slices.Chunk(membersOf(reply), 2) {
			name, below := string(pair[0].Text()), int64(0)
			if calls[name] += fieldOf(pair[1], "calls").Int(); buckets[name] == nil {
				buckets[name] = map[int64]int64{}
			}
			// A node's counts are cumulative, and it leaves out the bounds that add nothing.
			for bucket := range slices.Chunk(membersOf(fieldOf(pair[1], "histogram_usec")), 2) {
				buckets[name][bucket[0].Int()] += bucket[1].Int() - below
				below = bucket[1].Int()
			}
		}
	}
	w.Map(len(calls))
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		w.Field(name).Map(2)
		w.Field("calls").Int(calls[name])
		w.Field("histogram_usec").Map(len(buckets[name]))
		var below int64
		for _, bound := range slices.Sorted(maps.Keys(buckets[name])) {
			below += buckets[name][bound]
			w.Int(bound)
			w.Int(below)
		}
	}
}

func memoryStats(w *resp.Writer, all reports) {
	total := func(name string) (n int64) {
		for _, value := range all.column(name) {
			n += value.Int()
		}
		return n
	}
	over := func(part, whole string) float64 { return float64(total(part)) / float64(max(1, total(whole))) }
	ratios := map[string]float64{
		"dataset.percentage": 100 * over("dataset.bytes", "total.allocated"), "peak.percentage": 100 * over("total.allocated", "peak.allocated"),
		"allocator-fragmentation.ratio": over("allocator.active", "allocator.allocated"), "fragmentation": 1 + over("fragmentation.bytes", "total.allocated"),
	}
	fields := membersOf(all.replies[0])
	w.Map(len(fields) / 2)
	for pair := range slices.Chunk(fields, 2) {
		name := string(pair[0].Text())
		switch ratio, derived := ratios[name]; {
		case derived:
			w.Field(name).Double(ratio)
		case name == "keys.bytes-per-key":
			w.Field(name).Int(int64(over("dataset.bytes", "keys.count")) * min(1, total("keys.count")))
		default:
			w.Field(name).Int(total(name))
		}
	}
}
