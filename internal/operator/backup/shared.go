package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/observe/status"
	"shoal/internal/operator/backup/history"
	"shoal/internal/persistence/disk"
	"shoal/internal/wire/remote"
)

// readShared asks one node for the cluster's users and settings. With an error, it returns those that it got.
func readShared(ctx context.Context, client *redis.Client) (history.Shared, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	shared := history.Shared{Time: time.Now()}
	users, usersErr := client.ACLList(ctx).Result()
	for _, line := range users {
		shared.Users = append(append(shared.Users, line...), '\n')
	}
	report, err := status.ReadShared(ctx, client)
	if err == nil {
		shared.Settings = report.Kept
	} else if redis.HasErrorPrefix(err, "unknown subcommand") { // 0.1.0 keeps none.
		err = nil
	}
	return shared, cmp.Or(usersErr, err)
}

// sayUnshared goes with an error of readShared. The keys are worth saving all the same.
const sayUnshared = "The backup lacks the cluster's users or settings: %v."

func sameShared(a, b history.Shared) bool {
	return bytes.Equal(a.Users, b.Users) && maps.Equal(a.Settings, b.Settings)
}

// usersFile is an ACL file beside a manifest.
type usersFile struct {
	File   string `json:"file"`
	SHA256 string `json:"sha256"`
}

func checksumOf(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

// writeUsers makes a file that only its owner can read, since it holds the hashes of passwords.
func writeUsers(dir, name string, users []byte) (*usersFile, error) {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(disk.TempPath(path), nil, 0o600); err != nil {
		return nil, err
	}
	return &usersFile{File: name, SHA256: checksumOf(users)}, disk.WriteFile(disk.OS{}, path, users)
}

func (u *usersFile) read(dir string) ([]byte, error) {
	path := filepath.Join(dir, u.File)
	users, err := disk.ReadFile(disk.OS{}, path)
	if err == nil && !strings.EqualFold(checksumOf(users), u.SHA256) {
		return nil, fmt.Errorf("%s is damaged or from another backup: its checksum is not the one that was recorded", path)
	}
	return users, err
}

// checkUsers refuses a restore of users from a source that has none to give.
func (r Restore) checkUsers(s *source) error {
	if r.Users && len(s.shared.Users) == 0 {
		return fmt.Errorf("--users cannot be done: %w", cmp.Or(s.usersFault, errors.New("the backup has no users")))
	}
	return nil
}

func (r Restore) restoreSettings(ctx context.Context, address string, settings map[string]string) error {
	if !r.Settings {
		return nil
	}
	if !r.DryRun && len(settings) > 0 {
		args := []any{"CLUSTER", "SET-CONFIG"}
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			args = append(args, name, settings[name])
		}
		if err := r.Dialer.Client(address).Do(ctx, args...).Err(); err != nil {
			return fmt.Errorf("cannot restore the settings: %w", remote.Explain(address, err))
		}
	}
	r.Report.Say("%s %s.", r.verb(), status.Count(len(settings), "setting"))
	return nil
}

// restoreUsers keeps to one connection and changes its own user last, since the
// tool's password may be another afterwards.
func (r Restore) restoreUsers(ctx context.Context, address string, users []byte) error {
	if !r.Users {
		return nil
	}
	var others, own [][]string
	for line := range strings.Lines(string(users)) {
		words := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		if len(words) < 2 {
			continue
		}
		command := append([]string{"ACL", "SETUSER", words[1], "reset"}, words[2:]...)
		if words[1] == cmp.Or(r.Dialer.User, "default") {
			own = append(own, command)
		} else {
			others = append(others, command)
		}
	}
	conn := r.Dialer.Client(address).Conn()
	defer func() { _ = conn.Close() }() // it only goes back to the pool
	for _, command := range slices.Concat(others, own) {
		if r.DryRun {
			break
		}
		if err := conn.Do(ctx, remote.Args(command)...).Err(); err != nil {
			return fmt.Errorf("the keys are restored, but not the user %q: %w", command[2], remote.Explain(address, err))
		}
	}
	r.Report.Say("%s %s.", r.verb(), status.Count(len(others)+len(own), "user"))
	return nil
}

// sayUnrestored points to the users and settings that were not asked for, if the cluster's differ.
func (r Restore) sayUnrestored(ctx context.Context, address string, saved history.Shared) {
	present, err := readShared(ctx, r.Dialer.Client(address))
	if err != nil {
		return
	}
	lines := slices.Collect(strings.Lines(string(present.Users)))
	if !r.Users && slices.ContainsFunc(slices.Collect(strings.Lines(string(saved.Users))), func(line string) bool { return !slices.Contains(lines, line) }) {
		r.Report.Say("The backup's users are not the cluster's. --users restores them, with the passwords that they had.")
	}
	for name, value := range saved.Settings {
		if !r.Settings && present.Settings[name] != value {
			r.Report.Say("The backup's settings are not the cluster's. --settings restores them.")
			break
		}
	}
}
