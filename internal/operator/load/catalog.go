package load

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/operator/progress"
	"shoal/internal/script/catalog"
	"shoal/internal/wire/remote"
)

// PutCatalog gives every master some scripts and function libraries, since the
// keys that go with them may land on any. A library replaces one of its name only if told to.
func (l *Loader) PutCatalog(contents catalog.Contents, replace bool) error {
	var commands [][]string
	for _, library := range contents.Libraries {
		command := []string{"FUNCTION", "LOAD", library.Code}
		if replace {
			command = slices.Insert(command, 2, "REPLACE")
		}
		commands = append(commands, command)
	}
	return l.Broadcast(slices.AppendSeq(commands, catalog.Contents{Scripts: contents.Scripts}.Commands())...)
}

// SayModules tells the user of the modules whose own records a snapshot from origin held, if any.
func SayModules(report *progress.Reporter, origin string, modules []string) {
	if len(modules) > 0 {
		report.Say("Left out from %s: the settings, search indexes and other records of the modules %s.", origin, strings.Join(modules, ", "))
	}
}

// Broadcast runs SCRIPT and FUNCTION commands on every master, maybe more than once.
func (l *Loader) Broadcast(commands ...[]string) error {
	for wait := (backoff{}); len(commands) > 0; {
		began := time.Now()
		var failure error
		for _, address := range l.routes.allMasters() {
			err := l.runAll(address, commands)
			if reply, ok := errors.AsType[redis.Error](err); ok && !slices.Contains(passing, strings.SplitN(reply.Error(), " ", 2)[0]) {
				return fmt.Errorf("%s refused a script or a function library: %w", address, reply)
			} else if err != nil {
				failure = remote.Explain(address, err)
			}
		}
		if failure == nil {
			break
		}
		if err := l.recover(&wait, began, failure); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loader) runAll(address string, commands [][]string) error {
	for batch := range slices.Chunk(commands, 256) {
		pipe := l.routes.dialer.Client(address).Pipeline()
		for _, command := range batch {
			pipe.Do(l.ctx, remote.Args(command)...)
		}
		replies, failure := pipe.Exec(l.ctx)
		if _, answered := errors.AsType[redis.Error](failure); failure != nil && !answered {
			return failure
		}
		for i, reply := range replies {
			if err := reply.Err(); err != nil && !isSettled(batch[i], err) {
				return err
			}
		}
	}
	return nil
}

// isSettled reports whether a refusal leaves things as the command was to leave them.
// Several sources may each delete a library, and a LOAD without REPLACE keeps what is there.
func isSettled(command []string, refusal error) bool {
	keeps := len(command) == 3 && command[0] == "FUNCTION" && command[1] == "LOAD"
	return redis.HasErrorPrefix(refusal, "Library not found") || keeps && strings.HasSuffix(refusal.Error(), " already exists")
}

func (r *routes) allMasters() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(r.masters[:]))), func(a string) bool { return a == "" })
}
