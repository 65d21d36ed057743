// Package dashboard_test checks the data behind the dashboard, and the page in a real browser.
package dashboard_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"shoal/e2e/internal/browser"
	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestThePageFollowsAMoveAndAFailover(t *testing.T) {
	t.Parallel()
	page := browser.Open(t)
	c := rig.Run(t, rig.Options{Program: proc.Shoal, Replicas: 1, HTTP: true, Args: []string{"--availability-zone", "north"}})
	source, target, viewed := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	page.Do(chromedp.Navigate("http://" + viewed.HTTPAddr()))
	page.Await("#verdict", "Nothing needs attention", "6 of 6")
	page.Await("#nodes .node", source.Addr(), "master", "north", "up")
	page.Await("#nodes .node", c.Nodes[3].Addr(), "replica", "in sync", "0 B")

	source.Must(t, "CONFIG", "SET", "tier-max-size", "1gb", "tier-spill-percent", "0")
	target.Must(t, "CLUSTER", "SETSLOT", "200", "IMPORTING", source.ID)
	source.Must(t, "CLUSTER", "SETSLOT", "200", "MIGRATING", target.ID)
	page.Await("#slots .moves li", "Moving 1 slot", "200", source.Addr(), target.Addr(), "key by key")
	target.Must(t, "CLUSTER", "SETSLOT", "200", "NODE", target.ID)

	whole := move.Move{Spelling: move.Valkey, Source: source, Target: target, First: 10, Last: 109}
	source.Must(t, "SET", whole.Keys("large", 1)[0], strings.Repeat("v", 1<<20))
	page.Await("#nodes .node", source.Addr(), "MiB on disk")
	source.Must(t, "CONFIG", "SET", "cluster-migration-rate-limit", "10000") // which keeps the job open
	_, err := whole.Start()
	rig.Check(t, err)
	page.Await("#slots .moves li", "Moving 100 slots", "10–109", source.Addr(), target.Addr(), "snapshotting")
	source.Must(t, "CONFIG", "SET", "cluster-migration-rate-limit", "0")
	page.Await("#timeline li", "Moved 1 slot (200) from "+source.Addr()+" to "+target.Addr(), "key by key")
	page.Await("#timeline li", "Moved 100 slots (10-109) from "+source.Addr()+" to "+target.Addr(), "It took")
	page.Await("#slots .bar title", target.Addr(), "10–109, 200")

	tag, err := c.TagOf(target)
	rig.Check(t, err)
	master, heir := c.MustShard(t, tag)
	master.Kill()
	page.Await("#timeline li", heir.Addr()+" took over from "+master.Addr(), "The master's process is gone")
	page.Await("#nodes .node", heir.Addr(), "master", "up")
	page.Await("#nodes .node.critical", master.Addr(), "connection refused")
	page.Await("#verdict", "need attention", master.Addr())
	page.Await("#verdict .advice code", "shoal cluster remove-node "+master.ID+" --via "+viewed.Addr())
	page.Await("#nodes .node", master.Addr(), master.ID[:8])
	page.Await("#nodes .node.warning", heir.Addr(), "no in sync replica")

	// A frozen node holds up neither the page nor the news of others.
	rig.Check(t, master.Restart())
	rig.Check(t, source.Freeze())
	page.Await("#nodes .node.critical", source.Addr(), "no answer in 2s")
	page.Await("#nodes .node", master.Addr(), "replica", "in sync")

	// The page stops calling itself live long before its request gives up.
	rig.Check(t, viewed.Freeze())
	page.Await("#verdict", "Waiting for "+viewed.HTTPAddr())
	page.Await(".pulse", "As of")
	viewed.Kill()
	page.Await("#verdict", "Out of touch", viewed.HTTPAddr()+" does not answer")
}

func TestASentinelGroupBehindAPassword(t *testing.T) {
	t.Parallel()
	page := browser.Open(t)
	c := rig.Empty(t, rig.Options{Program: proc.Shoal, HTTP: true, Args: append([]string{"--user"}, documentedViewer(t)...)})
	nodes := c.MustAdd(t, 3)
	nodes[0].Must(t, "CLUSTER", "SET-SENTINEL-NAME", "<b>orders")
	nodes[0].Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	for _, node := range nodes[1:] {
		rig.Check(t, nodes[0].Meet(node))
		proc.Eventually(t, "it replicates", func() error {
			_, err := node.Call("CLUSTER", "REPLICATE", nodes[0].ID)
			return err
		})
	}
	nodes[0].Must(t, "CONFIG", "SET", "requirepass", "another")
	page.Do(chromedp.Navigate("http://viewer:a-long-password@" + nodes[1].HTTPAddr()))
	page.Await(".masthead", "Sentinel group <b>orders")
	page.Await("#verdict", "Nothing needs attention", "3 of 3")
	page.Await("#timeline li", nodes[2].Addr()+" joined")
	page.Await("#slow", "This needs a user who may run SLOWLOG GET.")
	rig.Check(t, page.Holds(`!document.getElementById("slots")`))

	page.Do(chromedp.Click(`[data-node="` + nodes[2].ID + `"] button`))
	page.Await("#plots", "The plots show "+nodes[2].Addr(), "Latency in the server")
}

// documentedViewer returns the user and the rules that the manual suggests.
func documentedViewer(t *testing.T) []string {
	manual, err := os.ReadFile("../../../docs/dashboard.md")
	rig.Check(t, err)
	return strings.Fields(regexp.MustCompile(`(?m)^user (viewer .*)`).FindStringSubmatch(string(manual))[1])
}

func TestUsersBytesStayText(t *testing.T) {
	t.Parallel()
	page := browser.Open(t)
	const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>&amp;`
	const key, shown = markup + "\x00\xff\r\n\u202e\\é", markup + `\x00\xff\r\n\u202e\\é`
	const client = `<svg/onload=window.ran=1>`
	s := standalone(t, "--slowlog-log-slower-than", "0")
	conn := s.Connect(t)
	_, err := conn.Pipeline([][]string{{"CLIENT", "SETNAME", client}, {"SELECT", "4"}, {"SET", key, "\xfe</code>"}})
	rig.Check(t, err)
	s.Must(t, "CONFIG", "SET", "slowlog-log-slower-than", "-1")
	page.Do(chromedp.Navigate("http://" + s.HTTPAddr()))
	page.Await(".masthead", "Standalone node")
	page.Await("#slow li", `SET "<img src=x onerror=\"window.ran=1\"><script>`, `\x00\xff\r\n\u202e\\é" \xfe</code>`, "from "+client)
	page.Await("#big .name", shown)
	page.Await("#big li", "database 4")
	rig.Check(t, page.Holds(`document.querySelector("tr.node").title.includes("1 key in database 4")`))

	reads := slices.Repeat([][]string{{"GET", key}}, 1000)
	proc.Eventually(t, "the reads are plotted, and their key is hot", func() error {
		if _, err := conn.Pipeline(reads); err != nil {
			return err
		}
		return page.Holds(`document.querySelector("#hot .name") && /^[1-9]/.test(document.querySelector("#requests b").textContent) &&
			document.querySelector("#latency b").textContent.endsWith("s") && document.querySelector("#memory .line").getAttribute("d").includes("L")`)
	})
	page.Await("#hot .name", shown)
	page.Await("#hot li", "database 4")
	rig.Check(t, page.Holds(`!window.ran && !document.querySelector("main img, main script, [onload], [onerror]")`))

	page.Do(chromedp.EmulateViewport(360, 700))
	rig.Check(t, page.Holds(`innerWidth == 360 && document.documentElement.scrollWidth <= 360`))
}

func standalone(t *testing.T, args ...string) *proc.Server {
	s := proc.Prepare(t, proc.Options{Program: proc.Shoal, Args: args})
	s.EnableHTTP()
	rig.Check(t, s.Restart())
	return s
}
