package infosum

import "testing"

func TestEachKindOfField(t *testing.T) {
	var a, b, want string
	for _, row := range [][4]string{
		{"used_memory", "1024", "3072", "4096"},
		{"used_memory_human", "1.00K", "3.00K", "4.00K"},
		{"used_memory_rss", "4096", "4096", "8192"},
		{"used_memory_peak", "4096", "4096", "8192"},
		{"mem_fragmentation_ratio", "4.00", "1.33", "2.00"},
		{"used_memory_peak_perc", "25.00%", "75.00%", "50.00%"},
		{"maxmemory", "100", "0", "0"},
		{"maxmemory_policy", "noeviction", "allkeys-lru", "allkeys-lru"},
		{"keyspace_hits", "9007199254740993", "2", "9007199254740995"},
		{"used_cpu_user", "0.500000", "1.250000", "1.750000"},
		{"rdb_bgsave_in_progress", "1", "1", "1"},
		{"rdb_last_save_time", "20", "10", "10"},
		{"rdb_last_bgsave_time_sec", "-1", "-1", "-1"},
		{"aof_last_write_status", "ok", "err", "err"},
		{"number_of_functions", "2", "2", "2"},
		{"db0", "keys=3,expires=1,avg_ttl=100", "keys=5,expires=3,avg_ttl=500", "keys=8,expires=4,avg_ttl=400"},
		{"cmdstat_get", "calls=1,usec=9,usec_per_call=9.00", "calls=3,usec=3,usec_per_call=1.00", "calls=4,usec=12,usec_per_call=3.00"},
		{"latency_percentiles_usec_get", "p50=9.000,p99=10.000", "p50=1.000,p99=100.000", "p50=9.000,p99=100.000"},
	} {
		a, b, want = a+row[0]+":"+row[1]+"\r\n", b+row[0]+":"+row[2]+"\r\n", want+row[0]+":"+row[3]+"\r\n"
	}
	const only = "\r\n# Keyspace\r\ndb7:keys=1,expires=0,avg_ttl=0\r\n"
	if got := Sum([]string{"# All\r\n" + a, "# All\r\n" + b + only}).String(); got != "# All\r\n"+want+only {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
