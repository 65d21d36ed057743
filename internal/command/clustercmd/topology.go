package clustercmd

import (
	"encoding/json"

	"shoal/internal/command"
	"shoal/internal/topology"
)

func (f *family) topology(c *command.Call) error {
	r := f.report(c)
	reply := topology.Report{Self: r.Self, Leader: r.Leader, Split: r.Split, Topology: r.Topology, Progress: map[topology.MigrationID]topology.Progress{}}
	for _, m := range r.Topology.Migrations {
		if r.takesPart(&m) {
			reply.Progress[m.ID] = r.progress(m.ID)
		}
	}
	data, err := json.Marshal(reply)
	if err == nil {
		c.Reply.Bulk(data)
	}
	return err
}
