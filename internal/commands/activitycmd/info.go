package activitycmd

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/internal/engine"
)

// Info returns the family's parts of INFO.
func (f Family) Info() []engine.InfoSection {
	return []engine.InfoSection{
		{Name: "Stats", Write: func(info *engine.Info) { info.Int("instantaneous_ops_per_sec", f.Activity.OpsPerSecond()) }},
		{Name: "Commandstats", Extra: true, Write: func(info *engine.Info) {
			for _, c := range f.Activity.Commands() {
				info.Text("cmdstat_"+c.Name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
					c.Calls, c.Time.Microseconds(), microseconds(c.Time)/float64(max(1, c.Calls)), c.Rejected, c.Failed))
			}
		}},
		{Name: "Errorstats", Write: func(info *engine.Info) {
			counts := f.Activity.Errors()
			for _, code := range slices.Sorted(maps.Keys(counts)) {
				info.Text("errorstat_"+code, fmt.Sprint("count=", counts[code]))
			}
		}},
		{Name: "Latencystats", Extra: true, Write: func(info *engine.Info) { f.writePercentiles(info) }},
	}
}

func (f Family) writePercentiles(info *engine.Info) {
	settings := f.Settings.Current()
	if !settings.LatencyTracking || len(settings.LatencyPercentiles) == 0 {
		return
	}
	for _, c := range f.Activity.Commands() {
		if c.Latency.Count() == 0 {
			continue
		}
		var fields []string
		for _, p := range settings.LatencyPercentiles {
			fields = append(fields, fmt.Sprintf("p%s=%.3f", strconv.FormatFloat(p, 'f', -1, 64), microseconds(c.Latency.Percentile(p))))
		}
		info.Text("latency_percentiles_usec_"+c.Name, strings.Join(fields, ","))
	}
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
