package node_test

import (
	"context"
	"fmt"
	"os"

	"github.com/redis/go-redis/v9"

	"shoal/node"
)

// A test runs its code against a real cluster, with no other process. There,
// t.TempDir, t.Context and t.Fatal do what this example spells out.
func ExampleStartCluster() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "cluster")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	cluster, err := node.StartCluster(ctx, dir, 3, 1, "--io-threads", "1")
	if err != nil {
		panic(err)
	}
	defer cluster.Close()

	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs()})
	defer client.Close()
	fmt.Println(client.Set(ctx, "greeting", "hello", 0))
	fmt.Println(client.Get(ctx, "greeting"))
	fmt.Println(client.MGet(ctx, "a", "b"))
	// Output:
	// set greeting hello: OK
	// get greeting: hello
	// mget a b: CROSSSLOT Keys in request don't hash to the same slot
}
