package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// burden is what some clients do to a server's memory.
type burden struct {
	name     string
	clients  int
	settings []string
	// impose returns once the server holds all that it is going to.
	impose func(server *proc.Server, conns []*wire.Conn) error
	peak   bar
}

// afterwards is how long a server has to give memory back.
const afterwards = 5 * time.Second

// programMB is the MB that Shoal takes when idle, rounded up.
const programMB = 40

var burdens = []burden{
	{"30 subscribers leave 45 MB of 100 B messages unread", 30, nil, publishUnread(100), atMost(1)},
	{"30 subscribers leave 45 MB of 100 kB messages unread", 30, nil, publishUnread(100_000), atMost(1)},
	{"8 clients leave 8,000 replies of 10 kB unread", 8, nil, getUnread, within(programMB + 8*64*1.048576)},
	{"12 scripts each hold 200 MB", 12, []string{"--maxmemory", "100mb", "--busy-reply-threshold", "600000"}, holdInScripts, within(programMB + 512*1.048576)},
}

// memorySuite measures what clients can make a server take, and how much is left after them.
func memorySuite(_ context.Context, r *rig) error {
	if err := r.parse(); err != nil {
		return err
	}
	results := r.newTable()
	for _, b := range burdens {
		if !r.rows.MatchString(b.name) {
			continue
		}
		for _, program := range r.programs {
			server, err := r.startNode(program, b.settings...)
			if err != nil {
				return err
			}
			peak, left, err := b.measure(server)
			if r.stopAll(); err != nil {
				return fmt.Errorf("%s: %s: %w", program, b.name, err)
			}
			results.add(b.name+": peak", b.peak, program, peak/1e6)
			results.add(b.name+": afterwards", within(programMB), program, left/1e6)
		}
	}
	fmt.Printf("\nResident MB at the peak, and %v after the clients have left.\n\n", afterwards)
	return results.print(os.Stdout)
}

func (b burden) measure(server *proc.Server) (peak, left float64, err error) {
	var conns []*wire.Conn
	for err == nil && len(conns) < b.clients {
		var conn *wire.Conn
		if conn, err = server.Dial(); err == nil {
			conns = append(conns, conn)
		}
	}
	if err == nil {
		err = b.impose(server, conns)
	}
	for _, conn := range conns {
		_ = conn.Close()
	}
	if err != nil {
		return 0, 0, err
	}
	time.Sleep(afterwards)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	_, highest, _ := strings.Cut(string(status), "VmHWM:")
	_, scanErr := fmt.Sscan(highest, &peak)
	left, leftErr := residentBytes(server)
	return peak * 1024, left, errors.Join(err, scanErr, leftErr)
}

func publishUnread(size int) func(*proc.Server, []*wire.Conn) error {
	return func(server *proc.Server, conns []*wire.Conn) error {
		for _, conn := range conns {
			if _, err := conn.Call("SUBSCRIBE", "news"); err != nil {
				return err
			}
		}
		publisher, err := server.Dial()
		if err != nil {
			return err
		}
		defer publisher.Close()
		const batchBytes = 100_000
		batch := make([][]string, batchBytes/size)
		for i := range batch {
			batch[i] = []string{"PUBLISH", "news", strings.Repeat("x", size)}
		}
		for sent := 0; sent < 45e6 && err == nil; sent += batchBytes {
			_, err = publisher.Pipeline(batch)
		}
		return err
	}
}

func getUnread(server *proc.Server, conns []*wire.Conn) error {
	if _, err := server.Call("SET", "key", strings.Repeat("x", 10_000)); err != nil {
		return err
	}
	for _, conn := range conns {
		if err := conn.SendRaw(bytes.Repeat(wire.AppendCommand(nil, "GET", "key"), 8000)); err != nil {
			return err
		}
	}
	// A server may stop short of the last request, so wait until it does no more.
	for last := time.Duration(-1); ; time.Sleep(500 * time.Millisecond) {
		now, err := cpuTime(server)
		if err != nil || last >= 0 && now-last <= clockTick {
			return err
		}
		last = now
	}
}

func holdInScripts(_ *proc.Server, conns []*wire.Conn) error {
	const source = "local held, mb = {}, ('x'):rep(1e6) for i = 1, 200 do held[i] = i .. mb end for i = 1, 1e6 do end return #held"
	for i, conn := range conns {
		if err := conn.Send("EVAL", source, "1", strconv.Itoa(i)); err != nil {
			return err
		}
	}
	for _, conn := range conns {
		if reply, err := conn.Receive(); err != nil || reply.Err() != nil {
			return errors.Join(err, reply.Err())
		}
	}
	return nil
}
