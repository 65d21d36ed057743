package shipping_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"shoal/e2e/internal/rig"
)

func readCompose(t *testing.T) deployment {
	var file struct {
		Services map[string]struct {
			Command, Volumes []string
			Environment      map[string]string
		}
		Volumes map[string]struct{}
	}
	dotEnv := map[string]string{"PASSWORD": password, "CLUSTER_SECRET": clusterSecret}
	rig.Check(t, yaml.Unmarshal([]byte(read(t, "deploy/docker/compose.yaml")), &file))

	var nodes []container
	d := deployment{live: ":9121/healthz", ready: ":9121/readyz"}
	for _, name := range slices.Sorted(maps.Keys(file.Services)) {
		service := file.Services[name]
		c := container{names: []string{name}, args: service.Command, env: func(string) (env []string) {
			for variable, value := range service.Environment {
				env = append(env, variable+"="+os.Expand(value, func(reference string) string {
					key, _, _ := strings.Cut(reference, ":?")
					return dotEnv[key]
				}))
			}
			return env
		}}
		if name == "create" {
			d.form = c
			continue
		}
		volume, path, _ := strings.Cut(service.Volumes[0], ":")
		if _, declared := file.Volumes[volume]; !declared || volume != name {
			t.Fatalf("%s has no volume of its own", name)
		}
		c.volume = path
		nodes = append(nodes, c)
	}
	d.size, d.node = len(nodes), func(i int) container { return nodes[i] }
	return d
}
