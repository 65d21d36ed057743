// Package statefile owns the file in which a node keeps its id, its topology,
// its raft log and its peers' addresses: a bbolt database of JSON values. It
// imports the packages whose state it stores.
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"shoal/cluster/internal/consensus"
	"shoal/gossip"
	"shoal/internal/persistence/disk"
	"shoal/internal/topology"
)

const (
	bucket      = "cluster"
	formatKey   = "format"
	stateKey    = "state"
	topologyKey = "topology"
	peersKey    = "peers"
)

// File is an open state file, locked against other processes.
type File struct {
	db *bbolt.DB
	// stored is the topology in the file, which most saves leave as it is.
	stored *topology.Topology

	// mu orders the updates, and guards the rest.
	mu sync.Mutex
	// room is a second handle, through which the first reserved bytes have been set aside.
	room     disk.File
	reserved int64
	// damage is set for good once bbolt has met it, since its locks may be left held.
	damage error
}

// minRoom is the least room that is kept beyond the pages in use. A node on a full
// disk must still be able to record a handover.
const minRoom = 1 << 20

// Contents is what a file holds. State.Self is empty if it is new.
type Contents struct {
	State consensus.State
	Peers []gossip.Peer
}

// Open opens or creates the file at path, and reads it.
func Open(path string) (_ *File, _ Contents, err error) {
	// bbolt maps the file, and panics or faults on a damaged one.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, cause)
		}
	}()
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Millisecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, Contents{}, fmt.Errorf("%s is in use by another node; give each its own dir or cluster-config-file", path)
	}
	var denied *os.PathError
	if errors.As(err, &denied) {
		return nil, Contents{}, err
	}
	if err != nil {
		return nil, Contents{}, fmt.Errorf("%s is not a cluster file of Shoal (%w); a nodes.conf of Redis cannot be used, so move it away%s", path, err, spareAdvice(path))
	}
	f := &File{db: db}
	contents, err := f.read()
	if err == nil && contents.State.Self == "" {
		err = disk.OS{}.SyncDir(filepath.Dir(path))
	}
	if err == nil {
		f.room, err = disk.OS{}.Append(path)
	}
	if err != nil {
		return nil, Contents{}, errors.Join(fmt.Errorf("read %s: %w%s", path, err, spareAdvice(path)), db.Close())
	}
	f.stored = contents.State.Snapshot.Topology
	return f, contents, nil
}

func damaged(path string, cause any) error {
	return fmt.Errorf("%s is damaged (%v); move it away, and add the node to the cluster as a new one%s", path, cause, spareAdvice(path))
}

func (f *File) read() (c Contents, err error) {
	err = f.db.View(func(tx *bbolt.Tx) error {
		b := tx.Bucket([]byte(bucket))
		if b == nil {
			return nil
		}
		if format := string(b.Get([]byte(formatKey))); format != fmt.Sprint(topology.Format) {
			return fmt.Errorf("it has format %q, and this release reads format %d", format, topology.Format)
		}
		if peers := b.Get([]byte(peersKey)); peers != nil {
			if err := json.Unmarshal(peers, &c.Peers); err != nil {
				return err
			}
		}
		if err := errors.Join(
			json.Unmarshal(b.Get([]byte(stateKey)), &c.State),
			json.Unmarshal(b.Get([]byte(topologyKey)), &c.State.Snapshot.Topology),
			c.State.Snapshot.Topology.Validate(),
		); err != nil {
			return err
		}
		if c.State.Snapshot.Topology.Node(c.State.Self) == nil {
			return errors.New("the topology does not name this node")
		}
		return nil
	})
	return c, err
}

// Save replaces the state, atomically and durably. Calls must not overlap.
func (f *File) Save(state consensus.State) error {
	t := state.Snapshot.Topology
	err := f.update(func(tx *bbolt.Tx) error { return putState(tx, state, t != f.stored) })
	if f.stored = t; err != nil {
		f.stored = nil
	}
	return err
}

func putState(tx *bbolt.Tx, state consensus.State, withTopology bool) error {
	if withTopology {
		if err := errors.Join(put(tx, formatKey, topology.Format), put(tx, topologyKey, state.Snapshot.Topology)); err != nil {
			return err
		}
	}
	state.Snapshot.Topology = nil
	return put(tx, stateKey, state)
}

// update commits a transaction. A file that is damaged under a running node, or whose
// mapped pages cannot be read, fails it and does not end the process.
func (f *File) update(change func(*bbolt.Tx) error) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.damage != nil {
		return f.damage
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			f.damage = damaged(f.db.Path(), cause)
			err = f.damage
		}
	}()
	return f.db.Update(func(tx *bbolt.Tx) error {
		f.reserve(tx.Size())
		return change(tx)
	})
}

// reserve keeps room for all that is in use to be rewritten twice, as far as the disk has it.
func (f *File) reserve(used int64) {
	if room := max(minRoom, 2*used); f.reserved < used+room/2 && f.room.Reserve(0, used+room) == nil {
		f.reserved = used + room
	}
}

// SavePeers replaces the address book. It must follow the first Save.
func (f *File) SavePeers(peers []gossip.Peer) error {
	return f.update(func(tx *bbolt.Tx) error { return put(tx, peersKey, peers) })
}

func put[T any](tx *bbolt.Tx, key string, value T) error {
	b, err := tx.CreateBucketIfNotExists([]byte(bucket))
	if err != nil {
		return err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return b.Put([]byte(key), data)
}

// Close releases the file.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.damage != nil {
		return errors.Join(f.damage, f.room.Close())
	}
	return errors.Join(f.room.Close(), f.db.Close())
}
