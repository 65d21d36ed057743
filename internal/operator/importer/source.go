package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"shoal/internal/operator/replay"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
)

// askTimeout bounds a question that another node could answer as well.
const askTimeout = 2 * time.Second

// Source is the server to copy, or any node of the cluster to copy.
type Source struct {
	Address, User, Password string
	// Encrypted means that the URL asks for TLS.
	Encrypted bool
}

// ParseSource reads HOST:PORT or a redis:// or rediss:// URL. Its errors never quote the
// text, which may hold a password.
func ParseSource(text string) (Source, error) {
	malformed := errors.New("the source must be HOST:PORT or redis://[USER:PASSWORD@]HOST[:PORT], with punctuation in the password percent-encoded")
	if !strings.Contains(text, "://") {
		if remote.CheckAddress(text) != nil {
			return Source{}, malformed
		}
		return Source{Address: remote.Bracketed(text)}, nil
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@"):
		return Source{}, malformed
	case !slices.Contains([]string{"redis", "rediss", "valkey", "valkeys"}, u.Scheme):
		return Source{}, errors.New("the source's URL must start with redis://, or with rediss:// for TLS")
	case u.Path != "" && u.Path != "/" && u.Path != "/0":
		return Source{}, errors.New("the source's URL names a database: leave that out, since all of them are copied")
	}
	s := Source{Address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), User: u.User.Username()}
	s.Encrypted = u.Scheme == "rediss" || u.Scheme == "valkeys"
	var hasUser bool
	if s.Password, hasUser = u.User.Password(); !hasUser {
		s.User, s.Password = "", s.User // as redis-cli reads it
	}
	if remote.CheckAddress(s.Address) != nil {
		return Source{}, malformed
	}
	return s, nil
}

// shard is one master of the source, with the nodes that could succeed it.
type shard struct {
	dialer    *remote.Dialer
	clustered bool
	slots     topology.SlotSet

	mu sync.Mutex
	// nodes starts with the latest master.
	nodes []string
}

// discover returns the source's shards, and its node ids if it is a cluster.
func discover(ctx context.Context, dialer *remote.Dialer, address string) (shards []*shard, ids []string, err error) {
	_, info, err := dialer.Server(ctx, address)
	switch {
	case replay.HasCode(err, "NOAUTH"):
		return nil, nil, fmt.Errorf("%s needs a password: set %s, or give the source as a redis:// URL", address, PasswordVariable)
	case replay.HasCode(err, "WRONGPASS"):
		return nil, nil, fmt.Errorf("%s refused the user name or the password", address)
	case err != nil:
		return nil, nil, err
	case info.Field("cluster_enabled") != "1":
		return []*shard{{dialer: dialer, slots: topology.AllSlots(), nodes: []string{address}}}, nil, nil
	}
	l, err := slotmap.Ask(ctx, dialer, address)
	if err != nil {
		return nil, nil, err
	}
	nodes, ids := l.Nodes()
	for _, s := range l.Shards {
		shards = append(shards, &shard{dialer: dialer, clustered: true, slots: topology.NewSlotSet(s.Slots...), nodes: append([]string{s.Master.Address}, nodes...)})
	}
	return shards, ids, l.CheckCovered(address)
}

// master is a shard's master, with its INFO REPLICATION.
type master struct {
	address string
	info    remote.Info
}

// locate finds the shard's master. history is the replication id followed so far, or "".
func (s *shard) locate(ctx context.Context, history string) (master, error) {
	s.mu.Lock()
	nodes := s.nodes
	s.mu.Unlock()
	var (
		m   master
		err error
	)
	if s.clustered {
		m, nodes, err = s.locateInCluster(ctx, nodes)
	} else {
		m, err = s.locateStandalone(ctx, nodes, history)
		nodes = m.replicas()
	}
	if err == nil {
		s.mu.Lock()
		s.nodes = append([]string{m.address}, nodes...)
		s.mu.Unlock()
	}
	return m, err
}

func (s *shard) ask(ctx context.Context, address string) (master, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	info, err := s.dialer.Client(address).Info(ctx, "replication").Result()
	return master{address, remote.Info(info)}, remote.Explain(address, err)
}

func (m master) leads() bool { return m.info.Field("role") == "master" }

// continues reports whether the master descends from a replication id, or that is "".
func (m master) continues(history string) bool {
	return history == "" || history == m.info.Field("master_replid") || history == m.info.Field("master_replid2")
}

func (m master) replicas() (addresses []string) {
	for i := range int(m.info.Int("connected_slaves")) {
		name := "slave" + strconv.Itoa(i)
		if port := m.info.Subfield(name, "port"); port != "0" && port != "" {
			addresses = append(addresses, net.JoinHostPort(m.info.Subfield(name, "ip"), port))
		}
	}
	return addresses
}

// locateStandalone prefers a master that carries the history on to one that has
// come back at the old address without it.
func (s *shard) locateStandalone(ctx context.Context, nodes []string, history string) (latest master, latestErr error) {
	const longestChain = 8
	for i, address := range nodes {
		m, err := s.ask(ctx, address)
		for hop := 0; err == nil && !m.leads(); hop++ {
			if hop == longestChain {
				err = fmt.Errorf("%s is a replica, and leads to no master", address)
				break
			}
			m, err = s.ask(ctx, net.JoinHostPort(m.info.Field("master_host"), m.info.Field("master_port")))
		}
		if err == nil && m.continues(history) {
			return m, nil
		}
		if i == 0 {
			latest, latestErr = m, err
		}
	}
	return latest, latestErr
}

func (s *shard) locateInCluster(ctx context.Context, nodes []string) (master, []string, error) {
	var first error
	failed := map[string]bool{}
	for _, address := range nodes {
		if failed[address] {
			continue
		}
		l, err := slotmap.Ask(ctx, s.dialer, address)
		if err != nil {
			first, failed[address] = cmp.Or(first, err), true
			continue
		}
		owner := l.Master(s.slots[0].First)
		if owner == "" || failed[owner] {
			continue
		}
		m, err := s.ask(ctx, owner)
		if err != nil || !m.leads() {
			first, failed[owner] = cmp.Or(first, err), true
			continue
		}
		if !slices.Equal(topology.NewSlotSet(l.Shards[l.Owners[s.slots[0].First]].Slots...), s.slots) {
			return master{}, nil, errSlotsMove
		}
		moving, err := slotmap.MovesKeys(ctx, s.dialer, owner)
		if moving {
			err = errSlotsMove
		}
		known, _ := l.Nodes()
		return m, known, err
	}
	return master{}, nil, cmp.Or(first, fmt.Errorf("the shard of %s has no master", nodes[0]))
}

var errSlotsMove = fatalf("slots are moving in the source cluster: let the move finish, then run the import again")

// survey returns the databases in which the shard's master holds keys.
func (s *shard) survey(ctx context.Context) ([]remote.Database, error) {
	m, err := s.locate(ctx, "")
	if err != nil {
		return nil, err
	}
	_, info, err := s.dialer.Server(ctx, m.address)
	return info.Databases(), err
}
