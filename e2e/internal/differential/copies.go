package differential

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"shoal/e2e/internal/proc"
)

// Shoal's log and snapshots must mean the same to either program.
var copyHolders = []proc.Program{proc.Shoal, proc.Valkey}

func (c Config) copyOptions(program proc.Program) proc.Options {
	args := []string{"--appendonly", "no"}
	if program == proc.Shoal {
		args = append(args, coldIf(false)...)
	}
	return c.options(program, args...)
}

// attachReplicas gives Shoal its replicas before the first command, so that they get
// every write through the log.
func (s *Session) attachReplicas(config Config) []*proc.Server {
	s.shoal.Must(s.t, "CONFIG", "SET", "repl-diskless-sync-delay", "0")
	var replicas []*proc.Server
	for _, program := range copyHolders {
		replica := proc.Run(s.t, config.copyOptions(program))
		replica.Must(s.t, "REPLICAOF", s.shoal.Host, strconv.Itoa(s.shoal.Port))
		replicas = append(replicas, replica)
	}
	for _, replica := range replicas {
		s.awaitReplica(replica)
	}
	return replicas
}

func (s *Session) awaitReplica(replica *proc.Server) {
	offset := func(info map[string]string, field string) int {
		n, err := strconv.Atoi(info[field])
		s.check(err)
		return n
	}
	end := offset(s.shoal.Must(s.t, "INFO", "replication").Info(), "master_repl_offset")
	proc.Eventually(s.t, "the replica has caught up", func() error {
		info := replica.Must(s.t, "INFO", "replication").Info()
		if info["master_link_status"] != "up" || offset(info, "slave_repl_offset") < end {
			return fmt.Errorf("%s is not at offset %d: %v", replica, end, info)
		}
		return nil
	})
}

// compareCopies checks the replicas, the snapshots and the append-only file.
func (s *Session) compareCopies(config Config, replicas []*proc.Server) {
	original := s.read(s.shoal)
	for _, replica := range replicas {
		s.awaitReplica(replica)
		s.compareData("shoal", original, string(replica.Program)+" as its replica", s.read(replica), Exact)
		replica.Kill()
	}
	for _, program := range copyHolders {
		s.compareData("shoal", original, string(program)+" from its RDB file", s.reload(s.shoal, config, program), Exact)
	}
	s.compareData("valkey", s.read(s.valkey), "shoal from its RDB file", s.reload(s.valkey, config, proc.Shoal), Exact)
	s.check(s.shoal.Restart())
	s.compareData("shoal", original, "shoal from its append-only file", s.read(s.shoal), Exact)
}

// reload returns what a program holds once it has started from a server's snapshot.
func (s *Session) reload(source *proc.Server, config Config, program proc.Program) data {
	if source == s.shoal && program != proc.Shoal {
		source.Must(s.t, "CONFIG", "SET", "rdb-format", string(program))
	}
	source.Must(s.t, "SAVE")
	loader := proc.Prepare(s.t, config.copyOptions(program))
	s.check(os.Link(filepath.Join(source.Dir, "dump.rdb"), filepath.Join(loader.Dir, "dump.rdb")))
	s.check(loader.Restart())
	defer loader.Kill()
	return s.read(loader)
}
