"""Usage: python3 redis_py.py write|read HOST PORT NAME COUNT"""

import sys

from redis.cluster import RedisCluster

step, host, port, name, count = sys.argv[1:]
cluster = RedisCluster(host=host, port=int(port), decode_responses=True)
values = {f"{name}:{i}": str(i) for i in range(int(count))}

if step == "write":
    pipeline = cluster.pipeline()
    for key, value in values.items():
        pipeline.set(key, value)
    assert all(pipeline.execute())
    assert cluster.mset({"{%s}a" % name: 1, "{%s}b" % name: 2})
    assert set(cluster.scan_iter(match=f"{name}:*")) == set(values)
    assert len(cluster.cluster_nodes()) == 6
else:
    found = cluster.mget_nonatomic(list(values))
    assert found == list(values.values()), found
