package infosum

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/engine"
)

// A number is the sum of the masters', unless its name says otherwise.
var (
	// Of a flag, a duration or a peak, the highest counts.
	highestEndings = strings.Fields("_in_progress _scheduled _pending_rewrite _time_sec _seconds _milliseconds _exceeded_time _consecutive_failures " +
		"loading _max_input_buffer _max_output_buffer instantaneous_eventloop_duration_usec loading_start_time loading_loaded_perc tracking_clients tracking_total_prefixes")
	// Every master has its own copy of these.
	copied = strings.Fields("number_of_cached_scripts number_of_functions number_of_libraries")
	// These hold for the cluster only as far as they hold for each master.
	lowest = strings.Fields("rdb_last_save_time aof_enabled connected_slaves")
	// calm are the texts that give way to any other, so that one master's trouble shows.
	calm = []string{"", "ok", "off", "none", "noeviction"}
)

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

func byNumber(a, b string) int { return cmp.Compare(number(a), number(b)) }

func combine(name string, values []string) string {
	_, notNumber := strconv.ParseFloat(values[0], 64)
	switch {
	case strings.HasPrefix(name, "db") || strings.HasPrefix(name, "cmdstat_") || strings.HasPrefix(name, "errorstat_") || strings.HasPrefix(name, "latency_percentiles_"):
		return combineLists(values)
	case notNumber != nil:
		return values[max(0, slices.IndexFunc(values, func(v string) bool { return !slices.Contains(calm, v) }))]
	case slices.Contains(lowest, name), name == "maxmemory" && slices.Contains(values, "0"):
		return slices.MinFunc(values, byNumber)
	case slices.Contains(copied, name), slices.ContainsFunc(highestEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }):
		return slices.MaxFunc(values, byNumber)
	}
	return add(values)
}

// add keeps the number of decimals, and is exact for whole numbers.
func add(values []string) string {
	var whole int64
	var total float64
	for _, v := range values {
		n, _ := strconv.ParseInt(v, 10, 64)
		whole, total = whole+n, total+number(v)
	}
	if _, decimals, ok := strings.Cut(values[0], "."); ok {
		return strconv.FormatFloat(total, 'f', len(decimals), 64)
	}
	return strconv.FormatInt(whole, 10)
}

// combineLists takes values such as "keys=1,expires=0".
func combineLists(lists []string) string {
	all := section{values: map[string][]string{}}
	for _, list := range lists {
		for item := range strings.SplitSeq(list, ",") {
			name, value, _ := strings.Cut(item, "=")
			all.put(name, append(all.values[name], value))
		}
	}
	total := func(name string) float64 {
		if values := all.values[name]; values != nil {
			return number(add(values))
		}
		return 0
	}
	items := make([]string, len(all.names))
	for i, name := range all.names {
		values := all.values[name]
		value := add(values)
		switch expires := all.values["expires"]; {
		case name == "usec_per_call":
			value = fmt.Sprintf("%.2f", total("usec")/max(1, total("calls")))
		case name == "avg_ttl" && len(expires) == len(values):
			var weighted float64
			for j, ttl := range values {
				weighted += number(ttl) * number(expires[j])
			}
			value = fmt.Sprintf("%.0f", weighted/max(1, total("expires")))
		case strings.HasPrefix(name, "p"): // The cluster's percentile is at most the slowest master's.
			value = slices.MaxFunc(values, byNumber)
		}
		items[i] = name + "=" + value
	}
	return strings.Join(items, ",")
}

// ratios are the fields that are one sum over another.
var ratios = map[string]struct{ part, whole string }{
	"used_memory_peak_perc":    {"used_memory", "used_memory_peak"},
	"used_memory_dataset_perc": {"used_memory_dataset", "used_memory"},
	"allocator_frag_ratio":     {"allocator_active", "allocator_allocated"},
	"allocator_rss_ratio":      {"allocator_resident", "allocator_active"},
	"rss_overhead_ratio":       {"used_memory_rss", "allocator_resident"},
	"mem_fragmentation_ratio":  {"used_memory_rss", "used_memory"},
}

// derive works out again the fields that follow from others.
func (s *section) derive() {
	for _, name := range s.names {
		if size, ok := strings.CutSuffix(name, "_human"); ok {
			s.put(name, []string{engine.HumanBytes(int64(number(s.get(size))))})
		} else if of, ok := ratios[name]; ok {
			ratio := number(s.get(of.part)) / max(1, number(s.get(of.whole)))
			if s.put(name, []string{fmt.Sprintf("%.2f", ratio)}); strings.HasSuffix(name, "_perc") {
				s.put(name, []string{fmt.Sprintf("%.2f%%", 100*ratio)})
			}
		}
	}
}
