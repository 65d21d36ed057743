package servercmd

import (
	"slices"
	"strings"
	"time"

	"shoal/internal/engine"
	"shoal/internal/replication/replog"
)

// headings is Redis's order of the sections. Any others follow them.
var headings = []string{"Server", "Clients", "Memory", "Persistence", "Stats", "Replication", "CPU", "Commandstats", "Errorstats", "Latencystats", "Cluster", "Keyspace"}

func (f Family) infoCommand(supplied []engine.InfoSection) *engine.Spec {
	order, this := slices.Clone(headings), instance{replog.NewID(), time.Now()}
	for _, section := range supplied {
		if !slices.Contains(order, section.Name) {
			order = append(order, section.Name)
		}
	}
	return &engine.Spec{
		Name: "INFO", Arity: -1, Flags: anyState, Group: engine.Server, Categories: engine.DangerousCategory,
		Tips:       engine.ReportPerShard,
		Summary:    "Returns the server's state and counts, by section.",
		Difference: "Has fewer fields, and no Modules section. Under load, the times of commands are [estimates](troubleshooting.md#what-is-sampled). Adds `shoal_version`.",
		Run: func(c *engine.Call) error {
			sections := slices.Concat(f.sections(this, c), supplied)
			var info engine.Info
			for _, heading := range order {
				if wanted(c.Args[1:], heading, sections) {
					writeSection(&info, heading, sections)
				}
			}
			c.Reply.Text(info.String())
			return nil
		},
	}
}

func wanted(asked [][]byte, heading string, sections []engine.InfoSection) bool {
	usual := slices.ContainsFunc(sections, func(s engine.InfoSection) bool { return s.Name == heading && !s.Extra })
	heading = strings.ToUpper(heading)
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
