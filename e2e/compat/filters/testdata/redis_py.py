"""Runs redis-py's helpers for filters against the server at HOST PORT."""
import sys

import redis
from redis.utils import HIREDIS_AVAILABLE

r = redis.Redis(host=sys.argv[1], port=int(sys.argv[2]))
bf, cf = r.bf(), r.cf()


def copy(kind, source, target):
    cursor, chunk = kind.scandump(source, 0)
    while cursor:
        kind.loadchunk(target, cursor, chunk)
        cursor, chunk = kind.scandump(source, cursor)
    assert r.dump(target) == r.dump(source)


assert bf.create("b", 0.0001, 2, expansion=4)
assert bf.add("b", "one") == 1
assert bf.madd("b", "one", "two", "three") == [0, 1, 1]
assert bf.exists("b", "two") == 1
assert bf.mexists("b", "one", "other") == [1, 0]
info = bf.info("b")
assert (info.capacity, info.filterNum, info.insertedNum, info.expansionRate) == (10, 2, 3, 4)
assert bf.insert("fixed", ["a", "a"], capacity=50, error=1e-7, noScale=True) == [1, 0]
assert bf.info("fixed").expansionRate is None

assert cf.create("c", 1000, expansion=2, bucket_size=4, max_iterations=9)
assert cf.add("c", "one") == 1
assert cf.addnx("c", "one") == 0
assert cf.insert("c", ["one", "two"], nocreate=True) == [1, 1]
assert cf.insertnx("c", ["two", "three"], capacity=100) == [0, 1]
assert cf.count("c", "one") == 2
assert cf.delete("c", "two") == 1
assert cf.exists("c", "two") == 0
info = cf.info("c")
assert (info.bucketNum, info.insertedNum, info.deletedNum, info.bucketSize, info.maxIteration) == (256, 3, 1, 4, 9)

copy(cf, "c", "c2")
if not HIREDIS_AVAILABLE:  # With it, redis-py refuses to send BF.SCANDUMP.
    copy(bf, "b", "b2")
