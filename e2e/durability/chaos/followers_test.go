package chaos

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	runs "shoal/e2e/internal/tool"
	"shoal/e2e/internal/traffic"
	"shoal/internal/wire/remote"
)

const (
	restores = 5
	// precision is what docs/backup.md promises of a moment.
	precision = 10 * time.Millisecond
)

// followers are a standby and a continuous backup of the cluster.
type followers struct {
	standby *rig.Cluster
	dir     string
	// mu is held by the fault that strikes a tool or the standby.
	mu    sync.Mutex
	tools []*follower
	// past has the rounds that have been played.
	past []pastRound
}

// follower is a tool that is run again whenever a fault has ended it.
type follower struct {
	args func(source string) []string
	run  *runs.Run
	// output is that of its earlier runs.
	output string
}

// pastRound is what clients wrote in a stretch of time.
type pastRound struct {
	from, to time.Time
	ledgers  []*traffic.Ledger
	bank     *traffic.Bank
}

func startFollowers(t *testing.T, c *cluster) *followers {
	f := &followers{standby: rig.Run(t, rig.Options{Masters: 2, Replicas: 1, Args: settings}), dir: filepath.Join(t.TempDir(), "backup")}
	f.tools = []*follower{
		{args: func(source string) []string { return []string{"follow", source, f.standby.Nodes[0].Addr()} }},
		{args: func(source string) []string { return []string{"backup", source, f.dir, "--follow"} }},
	}
	for _, one := range f.tools {
		rig.Check(t, one.start(c.addrs[0]))
		t.Cleanup(func() { one.run.Close() })
	}
	return f
}

func (f *follower) start(source string) error {
	cmd, err := tool(f.args(source)...)
	if err != nil {
		return err
	}
	run, err := runs.Launch(cmd)
	if err != nil {
		return err
	}
	if f.run != nil {
		f.output += f.run.Output() + "-- started again at " + time.Now().Format("15:04:05.000\n")
		f.run.Close()
	}
	f.run = run
	return nil
}

// A tool may refuse to start through a node that is down or has left, but one that has begun must go on.
var begun = regexp.MustCompile(`Copying|Following|Going on|Taking a snapshot`)

// revive starts a tool again, as its service would, if it could not start.
func (f *follower) revive(source string) error {
	switch output := f.run.Output(); {
	case f.run.Running():
		return nil
	case begun.MatchString(output):
		return fmt.Errorf("%w: %v exited unasked:\n%s", errLost, f.args(source), tail(output))
	}
	return f.start(source)
}

func killFollower(f *fault) error {
	if !f.try(&f.followers.mu) {
		return errNoEffect
	}
	victim := f.followers.tools[f.dice.IntN(len(f.followers.tools))]
	if err := victim.revive(f.via()); err != nil {
		return err
	}
	f.note("%s", victim.args("")[0])
	victim.run.Kill()
	time.Sleep(f.upTo(nodeTimeout))
	f.view = f.survey()
	return victim.start(f.via())
}

func killStandbyNode(f *fault) error {
	if !f.try(&f.followers.mu) {
		return errNoEffect
	}
	n := f.followers.standby.Nodes[f.dice.IntN(len(f.followers.standby.Nodes))]
	f.note("%s", n)
	n.Kill()
	f.last()
	return n.Restart()
}

// awaitFollowers waits until each has every change up to now.
func (c *cluster) awaitFollowers() error {
	since := time.Now()
	return c.await("the followers have caught up", func() error {
		source, asked := c.masters(c.survey())[0], time.Now()
		reply, err := source.ask(patience, "INFO", "cluster")
		for i, one := range c.followers.tools {
			info, field := remote.Info(reply.Text), fmt.Sprint("shoal_follower", i)
			lag, _ := time.ParseDuration(info.Subfield(field, "lag_ms") + "ms")
			silence, _ := time.ParseDuration(info.Subfield(field, "silent_ms") + "ms")
			if err = errors.Join(err, one.revive(source.Addr())); info.Subfield(field, "state") != "following" || asked.Add(-lag-silence).Before(since) {
				err = errors.Join(err, fmt.Errorf("%s says %s:%s", source, field, info.Field(field)))
			}
		}
		return err
	})
}

// auditStandby compares the digest and the expiry time of every key, or of those that will not expire. No client may be writing.
func (c *cluster) auditStandby(expiring bool) error {
	return c.await("the standby has the source's digests", func() error {
		if err := c.followers.standby.Settle(); err != nil {
			return err
		}
		var source, standby []*proc.Server
		for _, n := range c.masters(c.survey()) {
			source = append(source, n.Server)
		}
		for _, n := range c.followers.standby.Nodes {
			if n.Expect("role", "master", "INFO", "replication") == nil {
				standby = append(standby, n.Server)
			}
		}
		want, err := contents.Read(source...)
		got, failed := contents.Read(standby...)
		if err = errors.Join(err, failed); err != nil {
			return err
		}
		for _, keys := range []map[string]string{want, got} {
			maps.DeleteFunc(keys, func(_, description string) bool { return !expiring && !strings.HasSuffix(description, " -1") })
		}
		return contents.Compare(want, got)
	})
}

var spanPattern = regexp.MustCompile(`(?m)^  from (\S+) to (\S+)$`)

// auditBackup restores random moments among those that the backup has of the rounds.
func (f *followers) auditBackup(t *testing.T, dice *rand.Rand) error {
	scratch := rig.Run(t, rig.Options{Masters: 2, Args: []string{"--appendonly", "no", "--save", ""}})
	restore := func(flags ...string) (string, error) {
		output, err := proc.Operator(t, append([]string{"restore", f.dir, scratch.Nodes[0].Addr()}, flags...)...).CombinedOutput()
		if err != nil {
			err = fmt.Errorf("restore %v: %w:\n%s", flags, err, output)
		}
		return string(output), err
	}
	listing, err := restore("--dry-run")
	if err != nil {
		return err
	}
	parts, length := f.restorable(listing)
	if length == 0 {
		return fmt.Errorf("the backup has no moment of any round:\n%s", listing)
	}
	for range restores {
		offset, rest := time.Duration(dice.Int64N(int64(length))), parts
		for ; offset > rest[0].to.Sub(rest[0].from); rest = rest[1:] {
			offset -= rest[0].to.Sub(rest[0].from)
		}
		moment := rest[0].from.Add(offset).Truncate(time.Microsecond)
		for _, n := range scratch.Nodes {
			n.Must(t, "FLUSHALL")
		}
		if _, err := restore("--until", moment.Format(time.RFC3339Nano)); err != nil {
			return err
		}
		err := rest[0].bank.AuditCopy(scratch.Addrs(), patience)
		for _, ledger := range rest[0].ledgers {
			err = errors.Join(err, ledger.AuditCopy(scratch.Addrs(), moment, precision, patience))
		}
		if err != nil {
			return fmt.Errorf("restored to %s: %w", moment.Format(time.RFC3339Nano), err)
		}
	}
	t.Logf("restored %d moments out of %v of the rounds, in %d stretches", restores, length.Round(time.Millisecond), len(parts))
	return nil
}

// restorable cuts the rounds down to the moments that restore --dry-run lists.
func (f *followers) restorable(listing string) (parts []pastRound, length time.Duration) {
	for _, span := range spanPattern.FindAllStringSubmatch(listing, -1) {
		from, _ := time.Parse(time.RFC3339Nano, span[1]) // A zero time gives no part.
		to, _ := time.Parse(time.RFC3339Nano, span[2])
		for _, part := range f.past {
			part.from, part.to = slices.MaxFunc([]time.Time{from, part.from}, time.Time.Compare), slices.MinFunc([]time.Time{to, part.to}, time.Time.Compare)
			if part.to.After(part.from) {
				parts, length = append(parts, part), length+part.to.Sub(part.from)
			}
		}
	}
	return parts, length
}

// logs returns what the tools have printed, by the name of a file for it.
func (f *followers) logs() map[string]string {
	all := map[string]string{}
	for _, one := range f.tools {
		all[one.args("")[0]+".log"] = one.output + one.run.Output()
	}
	for i, n := range f.standby.Nodes {
		all[fmt.Sprintf("standby-%d.log", i)] = n.Log()
	}
	return all
}
