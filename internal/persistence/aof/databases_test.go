package aof

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"shoal/internal/base/database"
	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/persistence/disk/crashfs"
)

// record is one of a master's stream, with the state that it leads to.
type record struct {
	text   string
	offset int64
	db     database.ID
	pushed []string
}

func streamOf(random *rand.Rand, length int) []record {
	stream := []record{{}}
	for i := range length {
		next := stream[i]
		change := func() string {
			next.db = database.ID(random.IntN(3) * 6)
			return string(database.AppendSelect(nil, next.db))
		}
		write := func() string {
			element := strconv.Itoa(len(next.pushed))
			next.pushed = append(slices.Clip(next.pushed), in(next.db, element))
			return push(element)
		}
		switch random.IntN(4) {
		case 0:
			next.text = change()
		case 1:
			next.text = multi + write() + change() + write() + exec
		default:
			next.text = write()
		}
		next.offset += int64(len(next.text))
		stream = append(stream, next)
	}
	return stream
}

// A replica, whose queue is seldom empty, rewrites its files and loses power at every step.
func TestFilesKnowTheDatabaseWhereverTheyEnd(t *testing.T) {
	for seed := range uint64(3) {
		fsys, random, cuts := crashfs.New(), rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
		stream := streamOf(random, 40)
		n := start(t, fsys, "boot", config.FsyncEverySec)
		var mu sync.Mutex
		var images []*crashfs.FS
		fsys.Before(func(_, _ string) error {
			mu.Lock()
			defer mu.Unlock()
			images = append(images, fsys.Killed(), fsys.PowerCut(cuts))
			return nil
		})
		applied := 0
		for logged := 1; logged < len(stream); logged++ {
			n.Log.Enqueue(n.Log.End(), []byte(stream[logged].text))
			for applied < logged && random.IntN(3) > 0 {
				applied++
				n.mu.Lock()
				n.pushed = stream[applied].pushed
				n.Log.Relay([]byte(stream[applied].text), stream[applied].db)
				n.mu.Unlock()
			}
			if n.Log.Flush(); logged%7 == 0 {
				ensure.NoError(t, n.Rewrite(t.Context()))
			}
		}
		ensure.NoError(t, n.Close())
		for _, image := range images {
			checkResumes(t, image, stream)
		}
	}
}

// checkResumes loads files, goes on with the stream from their offset, and loads them again.
func checkResumes(t *testing.T, image *crashfs.FS, stream []record) {
	t.Helper()
	for range 2 {
		n := newNode(image, "later", config.FsyncNo)
		_, err := n.load(true)
		ensure.NoError(t, err)
		offset := n.Log.History().Current.Offset
		i := slices.IndexFunc(stream, func(r record) bool { return r.offset == offset })
		if _, db := n.Log.Cut(); i < 0 || db != stream[i].db || !slices.Equal(n.data(), stream[i].pushed) {
			t.Fatalf("at offset %d, which follows record %d, the log is in database %d and the data is %q", offset, i, db, n.data())
		}
		for _, r := range stream[i+1 : min(i+4, len(stream))] {
			n.Log.Relay([]byte(r.text), r.db)
		}
		ensure.NoError(t, n.Close())
	}
}
