package chaos

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Within these bounds most shards have a replica, and some have two.
const (
	fewestNodes              = firstNodes
	fewestShards, mostShards = 2, 4
)

func addNode(f *fault) error {
	outside := without(f.nodes, f.joined(f.view)...)
	if len(outside) == 0 {
		return errNoEffect
	}
	n := f.pick(outside)
	if !f.try(&n.resizing) {
		return errNoEffect
	}
	// A removal that was cut short leaves keys. A lone node that has some is not about to join.
	if t, err := n.topology(glance); err == nil && !f.learn(t) {
		if size, err := n.ask(glance, "DBSIZE"); err == nil && size.Text != "0" && n.entry(f.survey()) == nil {
			_ = f.send(n, "FLUSHALL") // or else add-node refuses
		}
	}
	args := []string{"add-node", n.Addr(), f.via()}
	switch {
	case len(f.view.Shards) >= mostShards || !f.oneIn(3):
		args = append(args, "--replica")
	case f.oneIn(2):
		args = append(args, "--empty")
	}
	_, err := f.operate(args...)
	return err
}

func removeNode(f *fault) error {
	candidates := f.joined(f.view)
	if len(candidates) <= fewestNodes {
		return errNoEffect
	}
	if masters := f.masters(f.view); len(masters) <= fewestShards {
		candidates = without(candidates, masters...)
	}
	n := f.pick(candidates)
	if !f.try(&n.resizing) {
		return errNoEffect
	}
	output, err := f.operate("remove-node", n.Addr())
	if err != nil || !strings.Contains(output, "can be stopped") || f.oneIn(3) {
		return err
	}
	// The tool has promised that nothing here is needed. The host's next server is a new node.
	if err := f.seize(n); err != nil {
		return err
	}
	return errors.Join(kill(n), empty(n.Dir), os.RemoveAll(n.oldCopy), n.Restart())
}

func empty(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}
