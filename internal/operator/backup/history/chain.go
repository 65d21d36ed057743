// Package history owns the files of a continuous backup. Its directory holds
// chains, each of which stands alone: snapshots of every slot, and then the change
// feed's events in their order. It may import feed and the packages below that.
//
// A chain is a folder of:
//
//	snapshot-N.rdb.zst  a copy of some slots
//	changes-N           a segment of the chain's records
//	head                how many of those bytes count, and where the feed goes on
//
// The head is replaced last, so what lies beyond it is the rest of an interrupted
// run, and what falls short of it is damage.
package history

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"shoal/internal/persistence/disk"
)

const headName = "head"

var chainName = regexp.MustCompile(`^(` + disk.TempPrefix + `)?chain-(\d{6,9})$`)

// Head is what a chain has committed.
type Head struct {
	// Cluster is the start of the source's id.
	Cluster string `json:"cluster"`
	// Cursor is where the feed goes on, and Nodes are where it was last found.
	Cursor string   `json:"cursor"`
	Nodes  []string `json:"nodes"`
	Spans  Spans    `json:"spans"`
	// Snapshots names the files that records refer to.
	Snapshots []string `json:"snapshots"`
	// SnapshotBytes and ChangeBytes are sizes before compression.
	SnapshotBytes int64    `json:"snapshot_bytes"`
	ChangeBytes   int64    `json:"change_bytes"`
	End           position `json:"end"`
}

// position lies between two records.
type position struct {
	Segment int   `json:"segment"`
	Offset  int64 `json:"offset"`
	// Sum is the checksum of the record before it.
	Sum uint32 `json:"sum"`
}

// Chain is one chain, as its head stood when it was opened.
type Chain struct {
	fsys disk.FS
	Path string
	Head
	// Fault says why there is no Head. The records can be read without one.
	Fault error
}

// Owns reports whether a name in a directory is that of a chain, or of its remains.
func Owns(name string) bool { return chainName.MatchString(name) }

// Open reads the head of the chain at path.
func Open(fsys disk.FS, path string) *Chain {
	c := &Chain{fsys: fsys, Path: path}
	c.Fault = readRecords(fsys, filepath.Join(path, headName), -1, new(uint32), func(_ kind, body []byte) error {
		return json.Unmarshal(body, &c.Head)
	})
	if c.Fault == nil && c.End.Segment == 0 {
		c.Fault = fmt.Errorf("%s is cut short", filepath.Join(path, headName))
	}
	if c.Fault != nil {
		c.Head = Head{}
	}
	return c
}

// List returns the chains in dir, the oldest first.
func List(dir string) (chains []*Chain, err error) {
	names, err := disk.OS{}.List(dir)
	for _, name := range names {
		if Owns(name) && !strings.HasPrefix(name, disk.TempPrefix) {
			chains = append(chains, Open(disk.OS{}, filepath.Join(dir, name)))
		}
	}
	slices.SortFunc(chains, func(a, b *Chain) int { return cmp.Compare(a.number(), b.number()) })
	return chains, err
}

func (c *Chain) number() int {
	n, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(c.Path), "chain-")) // List has checked the name.
	return n
}

// Add makes an empty chain after the others in dir, which only its owner can read,
// since it holds the hashes of passwords. It also deletes the remains of chains.
func Add(dir, cluster string) (*Chain, error) {
	chains, err := List(dir)
	if err != nil {
		return nil, err
	}
	number := 1
	if len(chains) > 0 {
		number += chains[len(chains)-1].number()
	}
	path := filepath.Join(dir, fmt.Sprintf("chain-%06d", number))
	temp := disk.TempPath(path)
	if err := errors.Join(Tidy(dir), os.Mkdir(temp, 0o700)); err != nil {
		return nil, err
	}
	if err := Init(disk.OS{}, temp, cluster); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Rename(temp, path), disk.OS{}.SyncDir(dir)); err != nil {
		return nil, err
	}
	c := Open(disk.OS{}, path)
	return c, c.Fault
}

// Init makes an empty folder an empty chain.
func Init(fsys disk.FS, path, cluster string) error {
	if err := disk.WriteFile(fsys, segmentPath(path, 1), []byte(magic)); err != nil {
		return err
	}
	return Head{Cluster: cluster, End: position{Segment: 1, Offset: int64(len(magic))}}.write(fsys, path)
}

func (h Head) write(fsys disk.FS, chain string) error {
	body, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return disk.WriteFile(fsys, filepath.Join(chain, headName), appendRecord([]byte(magic), new(uint32), kindHead, body))
}

// Tidy deletes the remains of chains whose making or removal was interrupted.
func Tidy(dir string) error {
	names, err := disk.OS{}.List(dir)
	for _, name := range names {
		if Owns(name) && strings.HasPrefix(name, disk.TempPrefix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}

func (c *Chain) lock() *flock.Flock { return flock.New(c.Path, flock.SetFlag(os.O_RDONLY)) }

// Pin keeps Remove from deleting the chain until release. On a file system without
// locks it does nothing, and a reader then finds files missing.
func (c *Chain) Pin() (release func()) {
	lock := c.lock()
	_ = lock.RLock()
	return func() { _ = lock.Unlock() }
}

// Remove deletes the chain, unless it is pinned.
func (c *Chain) Remove() (removed bool, err error) {
	lock := c.lock()
	if locked, err := lock.TryLock(); errors.Is(err, fs.ErrNotExist) {
		return true, nil
	} else if !locked {
		return false, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	// Renaming is one step, but may need room that a full disk lacks.
	if temp := disk.TempPath(c.Path); os.Rename(c.Path, temp) == nil {
		return true, os.RemoveAll(temp)
	}
	return true, os.RemoveAll(c.Path)
}

// Modified returns when the chain's files last changed, or the zero time.
func (c *Chain) Modified() time.Time {
	info, err := os.Stat(c.Path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
