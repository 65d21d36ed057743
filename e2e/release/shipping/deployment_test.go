package shipping_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

const (
	password      = "the clients' password"
	clusterSecret = "the secret of the cluster bus"
)

// container is one that Compose or Kubernetes would run.
type container struct {
	// names are those that resolve to it, the announced one first.
	names []string
	args  []string
	env   func(ip string) []string
	// volume is the path at which its data is mounted.
	volume string
}

// deployment is the nodes of a cluster, and the container that forms it.
type deployment struct {
	size int
	node func(number int) container
	form container
	// watches says that form keeps running.
	watches bool
	// live and ready are the probes' URLs, after the host.
	live, ready string
}

func TestDeployments(t *testing.T) {
	t.Parallel()
	rig.NeedNetwork(t)
	image := readImage(t)
	// The mount is seen only by this process and its children.
	hostsFile := filepath.Join(t.TempDir(), "hosts")
	rig.Check(t, os.WriteFile(hostsFile, nil, 0o600))
	output(t, exec.Command("mount", "--bind", hostsFile, "/etc/hosts"))
	t.Cleanup(func() { output(t, exec.Command("umount", "/etc/hosts")) })

	t.Run("Compose", func(t *testing.T) {
		r := &running{deployment: readCompose(t), image: image, hostsFile: hostsFile}
		r.formAndRestart(t, "The cluster takes writes", "already form a cluster")
		client := connect(t, r.pods[0].ip+":6379", password)
		if nodes := client.ClusterSlots(t.Context()).String(); !strings.Contains(nodes, r.node(0).names[0]+":6379") { //nolint:staticcheck // most clients still route by it
			t.Errorf("clients are not sent to host names: %s", nodes)
		}
	})
	t.Run("Kubernetes", func(t *testing.T) {
		r := &running{deployment: readKubernetes(t), image: image, hostsFile: hostsFile}
		r.formAndRestart(t, "The cluster has 3 shards", "The cluster has 3 shards")
		if log := r.former.log(t); strings.Contains(log, "Will ") {
			t.Errorf("a restart was taken for a change of shape:\n%s", log)
		}
		r.comeAndGo(t)
	})
}

// running is a deployment with its processes.
type running struct {
	deployment
	image     image
	hostsFile string
	pods      []pod
	former    process
}

// pod is a node's process. Its volume outlasts it.
type pod struct {
	process
	ip, volume string
}

// formAndRestart takes what the container that forms the cluster says at each start.
func (r *running) formAndRestart(t *testing.T, formed, found string) {
	for range r.size {
		r.pods = append(r.pods, pod{volume: t.TempDir()})
	}
	r.up(t, formed)
	for _, p := range r.pods {
		// Later warnings tell of a busy machine, and not of the settings.
		start, _, _ := strings.Cut(p.log(t), "ready for clients")
		expectNoWarning(t, start)
	}
	client := connect(t, r.pods[0].ip+":6379", password)
	proc.Eventually(t, "it takes writes", func() error { return writeKeys(t.Context(), client) })

	plain := redis.NewClient(&redis.Options{Addr: r.pods[r.size-1].ip + ":6380", Password: password, ReadTimeout: proc.Patience})
	defer plain.Close()
	proc.Eventually(t, "a node's proxy answers", func() error {
		n, err := plain.Exists(t.Context(), keys...).Result()
		if err == nil && int(n) != len(keys) {
			t.Fatalf("it finds %d of the keys", n)
		}
		return err
	})

	// Stopped in turn, the masters hand over. Then every node has a new address.
	for _, p := range r.pods {
		rig.Check(t, p.Terminate())
	}
	if r.watches {
		rig.Check(t, r.former.Terminate())
	}
	r.up(t, found)
	expectKeys(t, connect(t, r.pods[0].ip+":6379", password))
}

// up starts every container on a new host, and waits until the nodes are ready.
func (r *running) up(t *testing.T, outcome string) {
	var commands []*exec.Cmd
	for i, p := range r.pods {
		commands = append(commands, r.schedule(t, i, p.volume))
	}
	r.publishNames(t)
	// It starts first, as it may, and must wait for the nodes.
	r.startFormer(t)
	for i, cmd := range commands {
		r.pods[i].process = start(t, r.node(i).names[0], cmd)
	}
	r.awaitLog(t, 0, outcome)
	r.awaitReady(t)
	if !r.watches {
		rig.Check(t, r.former.Wait())
	}
}

// schedule gives a pod a new host, and returns its command.
func (r *running) schedule(t *testing.T, i int, volume string) *exec.Cmd {
	node, host := r.node(i), newHost(t)
	if node.volume != r.image.workdir {
		t.Fatalf("%s has its volume at %q, and its data in %q", node.names[0], node.volume, r.image.workdir)
	}
	t.Cleanup(wire.Guard(host.IP+":6379", wire.Access{User: "default", Password: password}))
	if i == len(r.pods) {
		r.pods = append(r.pods, pod{})
	}
	r.pods[i] = pod{ip: host.IP, volume: volume}
	return r.image.on(t, host, volume, node.args, node.env(host.IP))
}

func (r *running) start(t *testing.T, i int, volume string) {
	cmd := r.schedule(t, i, volume)
	r.pods[i].process = start(t, r.node(i).names[0], cmd)
}

func (r *running) startFormer(t *testing.T) {
	host := newHost(t)
	r.former = start(t, "what forms the cluster", r.image.on(t, host, t.TempDir(), r.form.args, r.form.env(host.IP)))
}

// publishNames makes the pods' names resolve to their present addresses.
func (r *running) publishNames(t *testing.T) {
	var hosts strings.Builder
	for i, p := range r.pods {
		fmt.Fprintln(&hosts, p.ip, strings.Join(r.node(i).names, " "))
	}
	// It is written in place, so that no reader finds it empty and keeps that.
	file, err := os.OpenFile(r.hostsFile, os.O_WRONLY, 0)
	rig.Check(t, err)
	_, err = fmt.Fprintf(file, "%-2000s\n", hosts.String())
	rig.Check(t, errors.Join(err, file.Close()))
}

func (r *running) awaitReady(t *testing.T) {
	t.Helper()
	for _, p := range r.pods {
		proc.Eventually(t, p.ip+" is live", func() error { return get("http://" + p.ip + r.live) })
		proc.Eventually(t, p.ip+" is ready", func() error { return get("http://" + p.ip + r.ready) })
	}
}

// awaitLog waits until what forms the cluster has said some things in order, after so
// many bytes of its log. Each line that it adds renews the patience.
func (r *running) awaitLog(t *testing.T, after int, phrases ...string) {
	t.Helper()
	for log := r.former.log(t); len(phrases) > 0; {
		if at := strings.Index(log[after:], phrases[0]); at >= 0 {
			after, phrases = after+at, phrases[1:]
			continue
		}
		proc.Eventually(t, "it says "+phrases[0], func() error {
			before := log
			if log = r.former.log(t); log == before {
				return errors.New("it says nothing more")
			}
			return nil
		})
	}
}

func get(url string) error {
	// A transport of its own uses no proxy.
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: proc.Patience}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return nil
}
