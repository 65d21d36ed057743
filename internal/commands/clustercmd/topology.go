package clustercmd

import (
	"encoding/json"

	"shoal/internal/engine"
	"shoal/internal/persistence/setaside"
	"shoal/internal/topology"
)

func (f *family) topology(c *engine.Call) error {
	r := f.report(c)
	reply := topology.Report{Self: r.Self, Leader: r.Leader, Split: r.Split, Topology: r.Topology.Public(), Progress: map[topology.MigrationID]topology.Progress{}}
	for _, m := range r.Topology.Migrations {
		if r.takesPart(&m) {
			reply.Progress[m.ID] = r.progress(m.ID)
		}
	}
	data, err := json.Marshal(struct {
		topology.Report
		SetAside []setaside.Record `json:"setAside,omitempty"`
	}{reply, f.cluster.SetAside().Records()})
	if err == nil {
		c.Reply.Bulk(data)
	}
	return err
}
