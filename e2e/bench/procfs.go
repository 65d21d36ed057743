package main

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
)

// clockTick is the unit of the times in /proc/PID/stat, on every Linux.
const clockTick = 10 * time.Millisecond

// cpuTime returns the user and system time that the servers have used, with that of
// their ended children.
func cpuTime(servers ...*proc.Server) (time.Duration, error) {
	var total time.Duration
	for _, server := range servers {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", server.PID()))
		if err != nil {
			return 0, err
		}
		// utime, stime, cutime and cstime are fields 14 to 17; the name is field 2.
		for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:15] {
			ticks, err := strconv.ParseInt(field, 10, 64)
			if err != nil {
				return 0, err
			}
			total += time.Duration(ticks) * clockTick
		}
	}
	return total, nil
}

// residentBytes returns how much of the server's memory is in RAM.
func residentBytes(server *proc.Server) (float64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", server.PID()))
	if err != nil {
		return 0, err
	}
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	return float64(resident * os.Getpagesize()), err
}
