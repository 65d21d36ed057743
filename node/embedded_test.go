package node_test

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/ensure"
	"shoal/node"
)

func TestEmbeddedClusterTakesSettingsAndFailsOver(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	cluster, err := node.StartCluster(ctx, dir, 1, 2, "--requirepass", "open", "--io-threads", "1")
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs(), Password: "open"})
	defer client.Close()
	if err := client.Set(ctx, "key", "kept", 0).Err(); err != nil {
		t.Fatal(err)
	}
	master, err := client.MasterForKey(ctx, "key")
	if err != nil {
		t.Fatal(err)
	}
	_ = master.Shutdown(ctx).Err() // its answer is a closed connection
	ensure.Eventually(t, "a replica has taken over the key", func() bool {
		client.ReloadState(ctx)
		heir, err := client.MasterForKey(ctx, "key")
		return err == nil && heir.Options().Addr != master.Options().Addr && heir.Get(ctx, "key").Val() == "kept"
	})

	if _, err := node.StartCluster(ctx, dir, 1, 0); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second cluster in the same folder: %v", err)
	}
}

func TestEmbeddedClusterRefuses(t *testing.T) {
	t.Parallel()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		masters, replicas int
		settings, want    string
	}{
		{0, 1, "", "at least one master"},
		{1, -1, "", "at least one master"},
		{1001, 1, "", "at most 2000 nodes"},
		{1, 0, "--colour red", `unknown setting "colour"`},
		{1, 0, "", "context canceled"},
	} {
		_, err := node.StartCluster(ended, t.TempDir(), c.masters, c.replicas, strings.Fields(c.settings)...)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
