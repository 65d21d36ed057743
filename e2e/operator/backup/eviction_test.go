package backup_test

import "testing"

func TestRestoreNoticesEvictions(t *testing.T) {
	t.Parallel()
	dir, _ := saved(t)
	c := cluster(t, 2, 0)
	c.Nodes[1].Must(t, "CONFIG", "SET", "maxmemory", "1300kb", "maxmemory-policy", "allkeys-lru")
	start(t, "restore", dir, c.Nodes[0].Addr()).refuses(t, c.Nodes[1].Addr()+" has evicted")
}
