package servercmd

import (
	"fmt"
	"os"
	"runtime/metrics"

	"shoal/internal/arena"
	"shoal/internal/command"
)

func writeMemory(info *command.Info, keyspace arena.Usage) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	used := keyspace.Blocks + int64(heap[0].Value.Uint64())
	writeBytes(info, "used_memory", used)
	if resident, known := residentBytes(); known {
		writeBytes(info, "used_memory_rss", resident)
		info.Text("mem_fragmentation_ratio", fmt.Sprintf("%.2f", float64(resident)/float64(used)))
	}
	// No key is ever evicted, whatever the settings say. Job queues check this.
	writeBytes(info, "maxmemory", 0)
	info.Text("maxmemory_policy", "noeviction")
}

// residentBytes is known only on Linux.
func residentBytes() (bytes int64, known bool) {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, false
	}
	var size, pages int64
	_, err = fmt.Sscan(string(statm), &size, &pages)
	return pages * int64(os.Getpagesize()), err == nil
}

// writeBytes adds a size, and the same as Redis spells it for people.
func writeBytes(info *command.Info, name string, bytes int64) {
	human, scaled := fmt.Sprintf("%dB", bytes), float64(bytes)
	for _, unit := range "KMGT" {
		if scaled /= 1024; scaled >= 1 {
			human = fmt.Sprintf("%.2f%c", scaled, unit)
		}
	}
	info.Int(name, bytes)
	info.Text(name+"_human", human)
}
