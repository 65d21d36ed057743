package shipping_test

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"shoal/e2e/internal/rig"
)

// object holds the fields that are read of each kind of Kubernetes object.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Selector                 yaml.Node
		PublishNotReadyAddresses bool   `yaml:"publishNotReadyAddresses"`
		PodManagementPolicy      string `yaml:"podManagementPolicy"`
		ServiceName              string `yaml:"serviceName"`
		Replicas                 int
		Template                 struct {
			Metadata struct{ Labels map[string]string }
			Spec     podSpec
		}
	}
}

type podSpec struct {
	EnableServiceLinks *bool `yaml:"enableServiceLinks"`
	Containers         []struct {
		Args []string
		Env  []struct {
			Name, Value string
			From        struct {
				Field struct {
					Path string `yaml:"fieldPath"`
				} `yaml:"fieldRef"`
				Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
			} `yaml:"valueFrom"`
		}
		Live   probe `yaml:"livenessProbe"`
		Ready  probe `yaml:"readinessProbe"`
		Mounts []struct {
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func (p probe) url() string { return ":" + p.Get.Port + p.Get.Path }

const namespace = "default"

// container returns the one container of a pod, with the environment that a kubelet would give it.
func (s podSpec) container(pod, machine string) container {
	spec := s.Containers[0]
	return container{args: spec.Args, env: func(ip string) (env []string) {
		if s.EnableServiceLinks == nil || *s.EnableServiceLinks {
			env = append(env, "SHOAL_PORT=tcp://198.18.0.1:6379")
		}
		fields := map[string]string{"metadata.name": pod, "metadata.namespace": namespace, "spec.nodeName": machine, "status.podIP": ip}
		secrets := map[string]string{"shoal/password": password, "shoal/cluster-secret": clusterSecret}
		var references []string
		for _, v := range spec.Env {
			value := cmp.Or(fields[v.From.Field.Path], secrets[v.From.Secret.Name+"/"+v.From.Secret.Key], strings.NewReplacer(references...).Replace(v.Value))
			env, references = append(env, v.Name+"="+value), append(references, "$("+v.Name+")", value)
		}
		return env
	}}
}

func readKubernetes(t *testing.T) deployment {
	objects := map[string]object{}
	for document := range strings.SplitSeq(read(t, "deploy/kubernetes/shoal.yaml"), "\n---\n") {
		var o object
		rig.Check(t, yaml.Unmarshal([]byte(document), &o))
		objects[o.Kind+"/"+o.Metadata.Name] = o
	}
	set := objects["StatefulSet/shoal"].Spec
	if set.PodManagementPolicy != "Parallel" || !objects["Service/"+set.ServiceName].Spec.PublishNotReadyAddresses {
		t.Fatal("the pods would wait for each other to be ready")
	}
	for _, name := range []string{"StatefulSet/shoal", "PodDisruptionBudget/shoal", "Service/shoal", "Service/" + set.ServiceName} {
		selector := objects[name].Spec.Selector
		if !strings.HasPrefix(name, "Service/") {
			selector = *selector.Content[1] // matchLabels
		}
		var labels map[string]string
		if rig.Check(t, selector.Decode(&labels)); !maps.Equal(labels, set.Template.Metadata.Labels) {
			t.Fatalf("%s selects %v", name, labels)
		}
	}

	pods := set.Template.Spec
	return deployment{
		size: set.Replicas, watches: true,
		form: objects["Deployment/shoal-apply"].Spec.Template.Spec.container("shoal-apply", "machine"),
		live: pods.Containers[0].Live.url(), ready: pods.Containers[0].Ready.url(),
		node: func(i int) container {
			pod := fmt.Sprint("shoal-", i)
			c := pods.container(pod, fmt.Sprintf("ip-10-0-0-%d.a-region-with-a-long-name.compute.internal", i/2))
			c.names = []string{pod + "." + set.ServiceName + "." + namespace + ".svc", set.ServiceName}
			c.volume = pods.Containers[0].Mounts[0].Path
			return c
		},
	}
}
