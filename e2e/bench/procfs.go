package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"shoal/e2e/internal/proc"
)

// clockTick is the unit of the times in /proc/PID/stat, on every Linux.
const clockTick = 10 * time.Millisecond

// cpuClock is what clock_getcpuclockid gives on Linux. It counts nanoseconds.
func cpuClock(pid int) int32 { return int32(^pid<<3 | 2) }

// cpuTimeOf returns the CPU time that the servers use during work.
func cpuTimeOf(work func() error, servers ...*proc.Server) (time.Duration, error) {
	before, err := cpuTime(servers...)
	if err != nil {
		return 0, err
	}
	failed := work()
	time.Sleep(200 * time.Microsecond) // A thread's time is counted when it leaves its core.
	after, err := cpuTime(servers...)
	return after - before, errors.Join(failed, err)
}

// cpuTime returns the user and system time that the servers have used, with that of
// their ended children.
func cpuTime(servers ...*proc.Server) (time.Duration, error) {
	var total time.Duration
	for _, server := range servers {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", server.PID()))
		if err != nil {
			return 0, err
		}
		var own unix.Timespec
		if err := unix.ClockGettime(cpuClock(server.PID()), &own); err != nil {
			return 0, fmt.Errorf("read the CPU time of %s: %w", server, err)
		}
		total += time.Duration(own.Nano())
		// cutime and cstime are fields 16 and 17; the name is field 2.
		for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[13:15] {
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

// peakResidentBytes returns the most that residentBytes has been.
func peakResidentBytes(server *proc.Server) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	if err != nil {
		return 0, err
	}
	var kilobytes float64
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kilobytes)
	return 1024 * kilobytes, err
}
