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
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"shoal/cluster/internal/consensus"
	"shoal/gossip"
	"shoal/internal/disk"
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
}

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
			err = fmt.Errorf("%s is damaged (%v); move it away, and add the node to the cluster as a new one", path, cause)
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
		return nil, Contents{}, fmt.Errorf("%s is not a cluster file of Shoal (%w); a nodes.conf of Redis cannot be used, so move it away", path, err)
	}
	f := &File{db: db}
	contents, err := f.read()
	if err == nil && contents.State.Self == "" {
		err = disk.OS{}.SyncDir(filepath.Dir(path))
	}
	if err != nil {
		return nil, Contents{}, errors.Join(fmt.Errorf("read %s: %w", path, err), db.Close())
	}
	f.stored = contents.State.Snapshot.Topology
	return f, contents, nil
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
	state.Snapshot.Topology = nil
	err := f.db.Update(func(tx *bbolt.Tx) error {
		if t != f.stored {
			if err := errors.Join(put(tx, formatKey, topology.Format), put(tx, topologyKey, t)); err != nil {
				return err
			}
		}
		return put(tx, stateKey, state)
	})
	if f.stored = t; err != nil {
		f.stored = nil
	}
	return err
}

// SavePeers replaces the address book. It must follow the first Save.
func (f *File) SavePeers(peers []gossip.Peer) error {
	return f.db.Update(func(tx *bbolt.Tx) error { return put(tx, peersKey, peers) })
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
func (f *File) Close() error { return f.db.Close() }
