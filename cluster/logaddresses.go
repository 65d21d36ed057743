package cluster

import (
	"context"
	"log/slog"

	"shoal/internal/topology"
)

// addressing is a log handler that writes each member's id as ID@ADDRESS, also inside
// reasons and errors. The protocols know only ids, and an operator only addresses.
type addressing struct {
	slog.Handler
	cluster *Cluster
}

func (h addressing) Handle(ctx context.Context, r slog.Record) error {
	view := h.cluster.view.Load()
	if view == nil {
		return h.Handler.Handle(ctx, r)
	}
	spelled := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	r.Attrs(func(attr slog.Attr) bool {
		text := attr.Value.String()
		if named := topology.SpellNodes(text, func(id topology.NodeID) string { return logName(view.Topology, id) }); named != text {
			attr.Value = slog.StringValue(named)
		}
		spelled.AddAttrs(attr)
		return true
	})
	return h.Handler.Handle(ctx, spelled)
}

func (h addressing) WithAttrs(attrs []slog.Attr) slog.Handler {
	return addressing{h.Handler.WithAttrs(attrs), h.cluster}
}

func (h addressing) WithGroup(name string) slog.Handler {
	return addressing{h.Handler.WithGroup(name), h.cluster}
}

// logName is the bare id for a node whose address t lacks.
func logName(t *topology.Topology, id topology.NodeID) string {
	if node := t.Node(id); node != nil && node.IP != "" {
		return string(id) + "@" + node.Address()
	}
	return string(id)
}
