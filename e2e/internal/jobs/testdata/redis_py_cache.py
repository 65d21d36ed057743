"""redis-py's client-side cache. A job is a key that one client caches and another changes."""
import os

from redis import Redis
from redis.cache import CacheConfig

from ledger import eventually, expect, produce, record

writer = Redis.from_url(os.environ["REDIS_URL"])
reader = Redis.from_url(os.environ["REDIS_URL"], protocol=3, cache_config=CacheConfig())


def caches(key):
    expect(reader.get(key), b"old")
    return any(key in entry.redis_keys for entry in reader.get_cache().collection)


def add(job):
    key = f"price:{job}"
    writer.set(key, "old")
    eventually(lambda: caches(key), True)  # Another application's flush empties every client's cache.
    expect(reader.get(key), b"old")
    writer.set(key, job)
    eventually(lambda: reader.get(key), b"%d" % job)
    record("finished", job)


def check(job):
    key = f"price:{job}"
    expect([reader.get(key), writer.get(key)], [b"%d" % job] * 2)


produce(add, check)
