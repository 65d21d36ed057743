package servercmd

import (
	"slices"
	"strings"
	"time"

	"shoal/internal/engine"
	"shoal/internal/replication/replog"
)

// headings is Redis's order of the sections. Any others follow them.
var headings = []string{
	"Server", "TLS", "Clients", "Memory", "Persistence", "Stats", "Replication", "CPU", "Modules",
	"Commandstats", "Errorstats", "Latencystats", "Cluster", "Cluster Info", "Keyspace",
}

func (f Family) infoCommand(supplied []engine.InfoSection) *engine.Spec {
	this := instance{replog.NewID(), time.Now()}
	return &engine.Spec{
		Name: "INFO", Arity: -1, Flags: anyState, Group: engine.Server, Categories: engine.DangerousCategory,
		Tips:       engine.ReportPerShard,
		Summary:    "Returns the server's state and counts, by section.",
		Difference: "Has the [fields that mean something here](info.md). Under load, the times of commands are [estimates](troubleshooting.md#what-is-sampled).",
		Run:        func(c *engine.Call) error { return reportSections(c, append(f.sections(this, c), supplied...)) },
	}
}

// PortInfo returns what answers INFO on a port with no keys, given that port's own
// sections. Of the family it needs only Clients, Stats and Activity.
func (f Family) PortInfo() func(c *engine.Call, own ...engine.InfoSection) error {
	this := instance{replog.NewID(), time.Now()}
	return func(c *engine.Call, own ...engine.InfoSection) error {
		return reportSections(c, append(f.portSections(this, c), own...))
	}
}

func reportSections(c *engine.Call, sections []engine.InfoSection) error {
	var info engine.Info
	order := slices.Clone(headings)
	for _, section := range sections {
		if !slices.Contains(order, section.Name) {
			order = append(order, section.Name)
		}
	}
	for _, heading := range order {
		if slices.ContainsFunc(sections, func(s engine.InfoSection) bool { return s.Name == heading }) && wanted(c.Args[1:], heading, sections) {
			writeSection(&info, heading, sections)
		}
	}
	c.Reply.Text(info.String())
	return nil
}

func wanted(asked [][]byte, heading string, sections []engine.InfoSection) bool {
	usual := slices.ContainsFunc(sections, func(s engine.InfoSection) bool { return s.Name == heading && !s.Extra })
	heading = strings.ToUpper(strings.ReplaceAll(heading, " ", "_"))
	return usual && len(asked) == 0 || slices.ContainsFunc(asked, func(name []byte) bool {
		return engine.Is(name, heading) || usual && engine.Is(name, "DEFAULT") || engine.Is(name, "ALL") || engine.Is(name, "EVERYTHING")
	})
}

func writeSection(info *engine.Info, heading string, sections []engine.InfoSection) {
	if info.Len() > 0 {
		info.WriteString("\r\n")
	}
	info.WriteString("# " + heading + "\r\n")
	for _, section := range sections {
		if section.Name == heading {
			section.Write(info)
		}
	}
}
