package shipping_test

import (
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
	nodes  []container
	create container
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

	for name, d := range map[string]deployment{"Compose": readCompose(t), "Kubernetes": readKubernetes(t)} {
		t.Run(name, func(t *testing.T) {
			r := &running{deployment: d, image: image, hostsFile: hostsFile}
			for _, node := range d.nodes {
				if node.volume != image.workdir {
					t.Fatalf("%s has its volume at %q, and its data in %q", node.names[0], node.volume, image.workdir)
				}
				r.volumes = append(r.volumes, t.TempDir())
			}
			r.up(t, "The cluster takes writes")
			for _, p := range r.processes {
				expectNoWarning(t, p.log(t))
			}
			client := connect(t, r.ips[0]+":6379", password)
			rig.Check(t, writeKeys(t.Context(), client))
			if nodes := client.ClusterSlots(t.Context()).String(); !strings.Contains(nodes, r.nodes[0].names[0]+":6379") { //nolint:staticcheck // most clients still route by it
				t.Errorf("clients are not sent to host names: %s", nodes)
			}

			plain := redis.NewClient(&redis.Options{Addr: r.ips[len(r.ips)-1] + ":6380", Password: password})
			defer plain.Close()
			if n, err := plain.Exists(t.Context(), keys...).Result(); int(n) != len(keys) {
				t.Errorf("a node's proxy finds %d of the keys: %v", n, err)
			}

			// Stopped in turn, the masters hand over. Then every node has a new address.
			for _, p := range r.processes {
				rig.Check(t, p.Terminate())
			}
			r.up(t, "already form a cluster")
			expectKeys(t, connect(t, r.ips[0]+":6379", password))
		})
	}
}

// running is a deployment with its volumes, which outlast the processes.
type running struct {
	deployment
	image     image
	hostsFile string
	volumes   []string
	ips       []string
	processes []process
}

// up starts every container on a new host, and waits until the nodes are ready.
func (r *running) up(t *testing.T, outcome string) {
	var (
		commands []*exec.Cmd
		hosts    strings.Builder
	)
	r.ips, r.processes = nil, nil
	for i, node := range r.nodes {
		host := newHost(t)
		r.ips = append(r.ips, host.IP)
		commands = append(commands, r.image.on(t, host, r.volumes[i], node.args, node.env(host.IP)))
		fmt.Fprintln(&hosts, host.IP, strings.Join(node.names, " "))
	}
	rig.Check(t, os.WriteFile(r.hostsFile, []byte(hosts.String()), 0o600))

	// It starts first, as it may, and must wait for the nodes.
	host := newHost(t)
	create := start(t, "create", r.image.on(t, host, t.TempDir(), r.create.args, r.create.env(host.IP)))
	for i, cmd := range commands {
		r.processes = append(r.processes, start(t, r.nodes[i].names[0], cmd))
	}
	for _, ip := range r.ips {
		proc.Eventually(t, ip+" is live", func() error { return get("http://" + ip + r.live) })
		proc.Eventually(t, ip+" is ready", func() error { return get("http://" + ip + r.ready) })
	}
	if err := create.Wait(); err != nil || !strings.Contains(create.log(t), outcome) {
		t.Fatalf("create ended with %v, and should have said %q", err, outcome)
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
