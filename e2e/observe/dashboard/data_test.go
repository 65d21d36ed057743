package dashboard_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/observe/status"
	"shoal/internal/wire/certs/certstest"
)

// viewer reads status.json as a user, over TLS if that is set.
type viewer struct {
	user, password string
	tls            *tls.Config
}

func (v viewer) read(s *proc.Server) (seen status.Observation, err error) {
	url := "http://" + s.HTTPAddr() + "/status.json"
	if v.tls != nil {
		url = "https" + url[len("http"):]
	}
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return seen, err
	}
	if v.user != "" {
		request.SetBasicAuth(v.user, v.password)
	}
	response, err := (&http.Transport{TLSClientConfig: v.tls, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return seen, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return seen, fmt.Errorf("%s: %s", response.Status, text)
	}
	if policy := response.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
		return seen, fmt.Errorf("the security policy is %q", policy)
	}
	return seen, json.NewDecoder(response.Body).Decode(&seen)
}

// await returns the first observation that passes a test.
func (v viewer) await(t *testing.T, s *proc.Server, what string, test func(status.Observation) bool) (seen status.Observation) {
	t.Helper()
	proc.Eventually(t, what, func() (err error) {
		if seen, err = v.read(s); err == nil && !test(seen) {
			text, _ := json.Marshal(seen)
			err = errors.New(string(text))
		}
		return err
	})
	return seen
}

func healthy(seen status.Observation) bool { return seen.Healthy }

func TestEveryNodeAndTheToolTellTheSameStory(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Program: proc.Shoal, Masters: 1, Replicas: 2, HTTP: true})
	rig.Check(t, c.Promote(c.Nodes[1]))
	rig.Check(t, c.RestartAll())
	c.MustSettle(t)
	var told status.Observation
	proc.Eventually(t, "they agree", func() error {
		out, err := proc.Operator(t, "status", "--json", c.Nodes[0].Addr()).Output()
		if told = (status.Observation{}); err != nil {
			return err
		}
		rig.Check(t, json.Unmarshal(out, &told))
		for _, node := range c.Nodes {
			if diff := cmp.Diff(told.Timeline, (viewer{}).await(t, node.Server, "it is healthy", healthy).Timeline); diff != "" {
				return errors.New(diff)
			}
		}
		return nil
	})
	if !slices.ContainsFunc(told.Timeline, func(e status.Event) bool {
		return e.What == c.Nodes[1].Addr()+" took over from "+c.Nodes[0].Addr()+"." && e.Why == "An operator asked for it." && time.Since(e.Time).Abs() < time.Hour
	}) {
		t.Errorf("after a restart the handover is not in %+v", told.Timeline)
	}
}

func TestAViewerSeesWhatTheirUserMayRun(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Program: proc.Shoal, HTTP: true})
	first := c.Nodes[0].Server
	for _, node := range c.Nodes {
		node.Must(t, "ACL", "SETUSER", "modest", "on", ">secret", "+@all", "-@admin")
		node.Must(t, "ACL", "SETUSER", "blind", "on", ">secret", "+get")
		node.Must(t, "CONFIG", "SET", "slowlog-log-slower-than", "0")
		node.Must(t, "ECHO", "private to "+node.ID)
		node.Must(t, "CONFIG", "SET", "slowlog-log-slower-than", "-1")
	}
	slowOn := func(seen status.Observation, node *rig.Node) bool {
		return slices.ContainsFunc(seen.SlowCommands, func(c status.SlowCommand) bool { return c.Node == node.ID })
	}
	(viewer{}).await(t, first, "the default user sees all", func(seen status.Observation) bool { return slowOn(seen, c.Nodes[2]) && len(seen.Withheld) == 0 })

	seen := viewer{user: "modest", password: "secret"}.await(t, first, "a modest user sees the cluster", healthy)
	if len(seen.SlowCommands) > 0 || !slices.Contains(seen.Withheld, status.PartSlow) || !slices.Contains(seen.Withheld, status.PartHotKeys) {
		t.Errorf("a modest user got %+v", seen)
	}
	for _, node := range c.Nodes {
		if refusals := node.Must(t, "ACL", "LOG"); len(refusals.Elems) > 0 {
			t.Errorf("watching caused refusals: %s", refusals)
		}
	}
	for v, want := range map[viewer]string{{user: "blind", password: "secret"}: "403", {user: "modest", password: "wrong"}: "401"} {
		if _, err := v.read(first); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%+v got %v, want %s", v, err, want)
		}
	}

	// Each node applies its own rules, also to a user without a password.
	local := []string{"local on nopass +@all", "local on nopass +@all -slowlog", "local off"}
	c = rig.Run(t, rig.Options{Program: proc.Shoal, HTTP: true, Args: []string{"--slowlog-log-slower-than", "0"}, Prepare: func(s *proc.Server) error {
		s.Args, local = append(slices.Clone(s.Args), "--user", local[0]), local[1:]
		return nil
	}})
	first = c.Nodes[0].Server
	seen = viewer{user: "local"}.await(t, first, "one node refuses the user", func(seen status.Observation) bool {
		return seen.Shards[2].Master.Refused && slowOn(seen, c.Nodes[0]) && slices.Contains(seen.Withheld, status.PartSlow)
	})
	if slowOn(seen, c.Nodes[1]) || slowOn(seen, c.Nodes[2]) || len(seen.Risks) != 2 || seen.Risks[0].Kind != "refused" || seen.Risks[1].Kind != "users-differ" {
		t.Errorf("a user of one node got %+v", seen)
	}
}

func TestWaitingForTheVotersIsNotSlow(t *testing.T) {
	t.Parallel()
	s := standalone(t, "--cluster-enabled", "yes", "--slowlog-log-slower-than", "0")
	s.Must(t, "CLUSTER", "INFO")
	s.Must(t, "ECHO", "logged")
	if log := s.Must(t, "SLOWLOG", "GET").String(); strings.Contains(log, "CLUSTER") || !strings.Contains(log, "logged") {
		t.Errorf("the slow log has %s", log)
	}
}

func TestOverTLSThePasswordGoesOnOverTLS(t *testing.T) {
	t.Parallel()
	id := certstest.New(t).Issue("node")
	c := rig.Empty(t, rig.Options{Program: proc.Shoal, HTTP: true, Args: id.ServerFlags()})
	nodes := c.MustAdd(t, 2)
	ports, err := proc.ReservePorts(len(nodes))
	rig.Check(t, err)
	t.Cleanup(ports.Release)
	var want []string
	for i, node := range nodes {
		node.Args = append(slices.Clone(node.Args), "--tls-port", strconv.Itoa(ports.First+i), "--user", "ann", "on", ">secret", "+@all")
		rig.Check(t, node.Restart())
		want = append(want, "127.0.0.1:"+strconv.Itoa(ports.First+i))
	}
	rig.Check(t, nodes[0].Meet(nodes[1]))
	viewer{"ann", "secret", id.Client()}.await(t, nodes[0].Server, "both answer on their TLS ports", func(seen status.Observation) bool {
		return !slices.ContainsFunc(want, func(address string) bool {
			_, node := seen.Find(address)
			return node == nil || !node.Up()
		})
	})
}

func TestAStandaloneNodeShowsItsLinksAndAsksNoOtherNode(t *testing.T) {
	t.Parallel()
	master := standalone(t)
	replica := standalone(t, "--replicaof", master.Host, strconv.Itoa(master.Port))
	(viewer{}).await(t, master, "the replica is linked", func(seen status.Observation) bool {
		return seen.Healthy && len(seen.Links) == 1 && seen.Links[0].Up && seen.Links[0].Address == replica.Addr()
	})
	if calls := replica.Must(t, "INFO", "commandstats").Info()["cmdstat_slowlog|get"]; calls != "" {
		t.Errorf("the replica was asked: %s", calls)
	}
	master.Kill()
	replica.Must(t, "CONFIG", "SET", "maxmemory", "1")
	(viewer{}).await(t, replica, "the replica has two warnings", func(seen status.Observation) bool {
		return len(seen.Risks) >= 2 && seen.Risks[0].Kind == "master-link-down" && seen.Risks[1].Kind == "memory-full"
	})
}

func TestPagesShareOneGatheringASecond(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	gatherings := func() (n int) {
		_, _ = fmt.Sscanf(s.Must(t, "INFO", "commandstats").Info()["cmdstat_slowlog|get"], "calls=%d", &n) // It is missing at 0.
		return n
	}
	if n := gatherings(); n != 0 {
		t.Errorf("%d gatherings before a page was open", n)
	}
	began := time.Now()
	var pages sync.WaitGroup
	for range 20 {
		pages.Go(func() {
			for range 5 {
				if _, err := (viewer{}).read(s); err != nil {
					t.Error(err)
				}
			}
		})
	}
	pages.Wait()
	if n, most := gatherings(), 1+int(time.Since(began).Seconds()); n < 1 || n > most {
		t.Errorf("%d gatherings for 100 requests, want 1 to %d", n, most)
	}
}
