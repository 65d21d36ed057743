package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
)

// The sweep's commands come from sweepConns connections, sweepDepth at a time.
const sweepConns, sweepDepth = 10, 16

// sweep measures templates on each server in turn.
type sweep struct {
	*rig
	drivers []*driver
	// turn is about how much CPU time one measurement is to take, with what prepares and undoes it.
	turn time.Duration
	// used counts the uses of templates so far.
	used int
}

// sweepSuite looks for the loads on which Shoal does worst.
func sweepSuite(ctx context.Context, r *rig) error {
	s := &sweep{rig: r}
	r.flags.DurationVar(&s.turn, "turn", 20*time.Millisecond, "the server CPU time of one run of a command; a mix gets ten times that")
	worst := r.flags.Int("worst", 25, "how many commands to list, or 0 for all")
	if err := r.parse(); err != nil {
		return err
	}
	// A rewrite would fall on one row by chance, so reset makes them between the rows.
	servers, err := r.startNodes("--appendonly", "yes", "--auto-aof-rewrite-percentage", "0")
	if err = errors.Join(err, pinProcess(r.loadCPU)); err != nil {
		return err
	}
	for _, server := range servers {
		d, err := newDriver(server)
		if err != nil {
			return err
		}
		defer d.hangUp()
		s.drivers = append(s.drivers, d)
	}
	mixed, single := r.newTable(), r.newTable()
	if err := cmp.Or(s.measureMixes(ctx, mixed), s.measureFamilies(ctx, single)); err != nil {
		return err
	}
	fmt.Printf("\nCommands per second of server CPU time, with the append-only file on: %d connections, median of %d.\n\n", connections, r.rounds)
	if err := mixed.print(os.Stdout); err != nil {
		return err
	}
	return s.printWorst(single, *worst)
}

func (s *sweep) printWorst(results *table, count int) error {
	rows := slices.DeleteFunc(results.rows, func(r *row) bool { return r.ratio() == 0 })
	if len(rows) == 0 {
		return nil
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(a.ratio(), b.ratio()) })
	slower, _ := slices.BinarySearchFunc(rows, 1, func(r *row, ratio float64) int { return cmp.Compare(r.ratio(), ratio) })
	fmt.Printf("\nOne command at a time, from %d connections at pipeline %d. Of %d rows, %d are below 1×. The median is %.2f×, and the best %.2f×.\n\n",
		sweepConns, sweepDepth, len(rows), slower, rows[len(rows)/2].ratio(), rows[len(rows)-1].ratio())
	results.rows = rows[:min(len(rows), cmp.Or(count, len(rows)))]
	return results.print(os.Stdout)
}

func (s *sweep) measureMixes(ctx context.Context, results *table) error {
	for _, m := range mixes {
		if !s.rows.MatchString(m.name) {
			continue
		}
		if err := s.reset(m.shape, m.fill); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		for _, depth := range []int{1, sweepDepth} {
			row := trial{shape: m.shape, team: m.team, conns: connections, depth: depth, turn: 10 * s.turn}
			if err := s.measure(ctx, results, fmt.Sprintf("%s, pipeline %d", m.name, depth), row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sweep) measureFamilies(ctx context.Context, results *table) error {
	for _, f := range families {
		for _, size := range shapes {
			filled := false
			for _, row := range f.parse() {
				name := row.name + ", " + size.name
				if !s.rows.MatchString(name) {
					continue
				}
				if !filled {
					if err := s.reset(size, f.fill); err != nil {
						return fmt.Errorf("%s: %w", f.fill, err)
					}
					filled = true
				}
				t := trial{size, row.before, row.after, []template{row.command}, sweepConns, sweepDepth, s.turn}
				if err := s.measure(ctx, results, name, t); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// reset leaves the servers with only the keys that fill makes.
func (s *sweep) reset(size shape, fill template) error {
	uses := size.keys
	if strings.Contains(string(fill), "$m") {
		uses *= size.elements
	}
	w, _ := deal(size, 0, uses, 1, 200, fill.onBothKeys())
	for _, d := range s.drivers {
		if err := cmp.Or(empty(d.Server), d.send(w)); err != nil {
			return fmt.Errorf("%s: %w", d, err)
		}
	}
	s.used = uses
	return nil
}

// trial is one row of the sweep.
type trial struct {
	shape         shape
	before, after template
	team          []template
	conns, depth  int
	turn          time.Duration
}

// measure finds how many uses fill a turn, and then gives each server its turns. A peer that refuses the command is left out.
func (s *sweep) measure(ctx context.Context, results *table, name string, t trial) error {
	// More uses would change the size of the collections too much.
	most := 10 * t.shape.keys * max(1, t.shape.elements/50)
	if t.before == "" && t.after == "" {
		most = 100_000
	}
	drivers, uses := slices.Clone(s.drivers), t.conns
	for round := -3; round < s.rounds; round++ { // those below 0 find the number of uses
		before, _ := deal(t.shape, s.used, uses, t.conns, sweepDepth, t.before)
		measured, commands := deal(t.shape, s.used, uses, t.conns, t.depth, t.team...)
		after, _ := deal(t.shape, s.used, uses, t.conns, sweepDepth, t.after)
		s.used += uses
		drivers = append(drivers[1:], drivers[0])
		var longest time.Duration
		for _, d := range slices.Clone(drivers) {
			times, err := d.time(before, measured, after)
			if _, refused := errors.AsType[refusal](err); refused && d.Program != proc.Shoal && round == -3 {
				log.Printf("%s: %s is left out: %.60s", name, d.Program, err)
				drivers = slices.DeleteFunc(drivers, func(other *driver) bool { return other == d })
				continue
			} else if err = cmp.Or(ctx.Err(), err); err != nil {
				return fmt.Errorf("%s on %s: %w", name, d, err)
			}
			if longest = max(longest, times[0]+times[1]+times[2]); round >= 0 {
				results.add(name, atLeast(1), d.Program, float64(commands)/times[1].Seconds())
			}
		}
		if len(drivers) == 0 {
			break
		} else if round < 0 {
			uses = max(t.conns, min(most, 20*uses, int(float64(uses)*t.turn.Seconds()/longest.Seconds())))
		}
	}
	return nil
}

// time returns the server's CPU time for each of some writes. It sends them all even after a refusal.
func (d *driver) time(phases ...writes) (times []time.Duration, failed error) {
	for _, w := range phases {
		took, err := cpuTimeOf(func() error { return d.send(w) }, d.Server)
		times, failed = append(times, took), cmp.Or(failed, err)
	}
	return times, failed
}
