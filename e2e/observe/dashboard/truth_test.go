package dashboard_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"shoal/e2e/internal/browser"
	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/observe/status"
)

// awaitPolls waits until the page has drawn so many more answers.
func awaitPolls(page *browser.Page, n int) {
	const points = `document.querySelector("#memory .line")?.getAttribute("d").split("L").length ?? 0`
	page.Until(fmt.Sprintf("(%s) >= %s + %d", points, page.Text("String("+points+")"), n))
}

func touch(kind input.DispatchTouchEventType, points ...*input.TouchPoint) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: append([]*input.TouchPoint{}, points...)})
		return err
	})
}

// The steps share a page, since a browser is slow to start.
func TestTheListsAndPlotsOfOneNode(t *testing.T) {
	t.Parallel()
	page := browser.Open(t)
	s := standalone(t)
	conn := s.Connect(t)
	run := func(commands ...[]string) {
		t.Helper()
		_, err := conn.Pipeline(commands)
		rig.Check(t, err)
	}
	page.Do(chromedp.EmulateViewport(1400, 1000, chromedp.EmulateTouch), chromedp.Navigate("http://"+s.HTTPAddr()))
	page.Await("#slow", "Slow commands")

	// The page's own questions do not enter the slow log, whatever its threshold.
	chinese := strings.Repeat("鍵", 100)
	run([]string{"CONFIG", "SET", "slowlog-log-slower-than", "0", "slowlog-max-len", "5"}, []string{"ECHO", chinese})
	awaitPolls(page, 3)
	page.Await("#slow .name", "ECHO", strings.Repeat("鍵", 42)+"... (174 more bytes)")

	// An opened command stays open, and itself, as others come and it leaves the log.
	page.Text(`[...document.querySelectorAll("#slow .name")].find(e => e.textContent.startsWith("ECHO")).focus(), ""`)
	for i, count := range []int{1, 5} {
		run(slices.Repeat([][]string{{"PING", "later" + strconv.Itoa(i)}}, count)...)
		page.Await("#slow .name", "later"+strconv.Itoa(i))
		rig.Check(t, page.Holds(`document.activeElement.matches(".name") && document.activeElement.textContent.startsWith("ECHO")`))
	}
	page.Await("#slow .past", "ECHO")
	page.Text(`document.activeElement.blur(), ""`)
	page.Until(`!document.querySelector(".past")`)

	// Each name has a row of its own that can be read. A selected one stays selected as it rises.
	long := strings.Repeat("k", 1024) + "{one slot}"
	heat := func(want string, keys ...string) {
		t.Helper()
		proc.Eventually(t, "the keys are hot", func() error {
			for _, key := range keys {
				run(slices.Repeat([][]string{{"GET", key}}, 100)...)
			}
			return page.Holds(`(names => ` + want + `)([...document.querySelectorAll("#hot .name")].map(e => e.textContent))`)
		})
	}
	heat(`new Set(names.filter(n => n.includes("k... (835 more bytes"))).size == 2 && names.includes("\\x20\\x20") &&
		names.some(n => n.startsWith("鍵".repeat(66) + "... (102 more bytes")) && names.indexOf("rising") > 0`,
		long+"a", long+"b", "  ", "  ", "  ", chinese, "rising")
	page.Text(`getSelection().selectAllChildren([...document.querySelectorAll("#hot .name")].find(e => e.textContent == "rising")), ""`)
	heat(`names[0] == "rising"`, "rising")
	if selected := page.Text("getSelection().toString()"); selected != "rising" {
		t.Errorf("the selection has become %q", selected)
	}

	// The plots are back in the present once a finger has gone, by lifting or to scroll.
	var x, y float64
	_, err := fmt.Sscan(page.Text(`(b => b.x + b.width / 2 + " " + (b.y + b.height / 2))(document.querySelector(".canvas").getBoundingClientRect())`), &x, &y)
	rig.Check(t, err)
	for _, end := range []input.DispatchTouchEventType{"touchEnd", "touchCancel"} {
		page.Do(touch("touchStart", &input.TouchPoint{X: x, Y: y}), touch("touchMove", &input.TouchPoint{X: x + 40, Y: y}))
		page.Await("#requests h2", " at ")
		page.Do(touch(end))
		page.Until(`!document.querySelector(".cursor") && document.querySelector("#requests h2").textContent == "Requests a second"`)
	}
}

func TestShardsKeepTheirNumbersAndFindingsMarkTheirNodes(t *testing.T) {
	t.Parallel()
	proc.Tool(t, "strace")
	page := browser.Open(t)
	c := rig.Run(t, rig.Options{Program: proc.Shoal, Masters: 2, HTTP: true, Brisk: true})
	first, added := c.Nodes[0], c.MustAdd(t, 1)[0]
	page.Do(chromedp.Navigate("http://" + first.HTTPAddr()))
	page.Await("#verdict", "2 of 2")
	proc.Operate(t, true, "", "add-node", added.Addr(), first.Addr(), "--empty")
	proc.Operate(t, true, "", "move", first.Addr(), "--slots", "0-99", "--to", added.Addr())
	page.Await("#nodes tbody", added.Addr(), "0–99")
	for range 2 {
		for i, node := range c.Nodes {
			page.Until(fmt.Sprintf(`document.querySelector('tbody:has([data-node="%s"]) .chip.c%d')?.textContent == "%d"`, node.ID, i, i+1))
		}
		page.Do(chromedp.Reload())
	}

	proc.Operate(t, true, "", "move", first.Addr(), "--slots", "0-99", "--to", first.Addr())
	proc.Operate(t, true, "", "remove-node", added.Addr())
	page.Await("#verdict", "2 of 2")
	page.Await("#timeline li", "Moved 100 slots (0-99) from "+added.Addr()+" to "+first.Addr())

	undo, err := fault.HangSyncs(first.Server)
	rig.Check(t, err)
	defer func() { rig.Check(t, undo()) }()
	first.Must(t, "SET", "b", "v")
	page.Await("#verdict li.critical", "The disk of "+first.Addr()+" is hung")
	page.Await("#nodes .node.critical", first.Addr(), "disk hung")
}

func TestKeysInDoubtAreOnThePage(t *testing.T) {
	t.Parallel()
	page := browser.Open(t)
	// The home must not give up on the frozen shard before it is killed.
	c := rig.Run(t, rig.Options{Program: proc.Shoal, HTTP: true, Args: []string{"--cluster-node-timeout", "10000"}})
	waiting, frozen, home := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	page.Do(chromedp.Navigate("http://" + waiting.HTTPAddr()))
	conn := home.Connect(t)
	for _, request := range [][]string{{"HELLO", "2", "SHARED", "SPAN"}, {"MSET", "b", "old", "c", "old"}} {
		_, err := conn.Call(request...)
		rig.Check(t, err)
	}
	home.AwaitInfo(t, "shoal_cross_shard_kept_outcomes", "0")
	rig.Check(t, frozen.Freeze())
	rig.Check(t, conn.Send("MSET", "b", "new", "c", "new"))
	waiting.AwaitInfo(t, "shoal_cross_shard_in_doubt", "1")
	home.Kill()
	rig.Check(t, frozen.Thaw())
	page.Await("#verdict li.critical", "requests for 'b' have waited", "shoal cluster settle "+waiting.Addr())
	page.Await("#nodes .node.critical", waiting.Addr(), "in doubt")
}

func TestAProxyWithNoNodeAsksForNoPassword(t *testing.T) {
	t.Parallel()
	page := browser.Open(t)
	node := rig.Run(t, rig.Options{Program: proc.Shoal, Masters: 1}).Nodes[0]
	proxy := proc.Prepare(t, proc.Options{Program: proc.Shoal, Seeds: []string{node.Addr()}})
	proxy.EnableHTTP()
	rig.Check(t, proxy.Restart())
	page.Do(chromedp.Navigate("http://" + proxy.HTTPAddr()))
	page.Await("#verdict", "Nothing needs attention")
	awaitPolls(page, 2)
	page.Until(`document.querySelector("#requests b").textContent == "0"`)

	node.Kill()
	for range 2 {
		page.Await("#verdict", "Out of touch", "cannot read the cluster from "+node.Addr())
		page.Do(chromedp.Reload())
	}
	if _, err := (viewer{user: "ann", password: "x"}).read(proxy); err == nil || !strings.HasPrefix(err.Error(), strconv.Itoa(http.StatusServiceUnavailable)) {
		t.Errorf("a login that nobody can check got %v", err)
	}
}

func TestWhatIsLoadedMovedOrCopiedIsNoRequest(t *testing.T) {
	t.Parallel()
	const writes = 10_000 // far more than the requests with which the test waits
	c := rig.Run(t, rig.Options{Program: proc.Shoal, Masters: 2, Replicas: 1, HTTP: true, Args: []string{"--slowlog-log-slower-than", "0"}})
	source, target := c.Nodes[0], c.Nodes[1]
	var commands [][]string
	for i := range writes {
		commands = append(commands, []string{"SET", "{b}" + strconv.Itoa(i), "v"})
	}
	_, err := source.Connect(t).Pipeline(commands)
	rig.Check(t, err)
	proc.Operate(t, true, "", "move", source.Addr(), "--slots", strconv.Itoa(rig.Slot("b")), "--to", target.Addr())
	source.Must(t, "SLOWLOG", "RESET")
	check := func(sent *rig.Node) {
		t.Helper()
		seen := (viewer{}).await(t, target.Server, "all answer", func(seen status.Observation) bool { return len(seen.Activity) == len(c.Nodes) })
		for _, node := range c.Nodes {
			if n := seen.Activity[node.ID].Requests; (n >= writes) != (node == sent) {
				t.Errorf("%s counts %d requests", node, n)
			}
		}
		if i := slices.IndexFunc(seen.SlowCommands, func(c status.SlowCommand) bool { return !strings.HasPrefix(c.Client, "127.") }); i >= 0 {
			t.Errorf("no client sent %+v", seen.SlowCommands[i])
		}
	}
	check(source)
	rig.Check(t, c.RestartAll())
	c.MustSettle(t)
	check(nil)
	if calls := source.Must(t, "INFO", "commandstats").Info()["cmdstat_set"]; calls != "" {
		t.Errorf("loading the append-only file counts as %s", calls)
	}
}
