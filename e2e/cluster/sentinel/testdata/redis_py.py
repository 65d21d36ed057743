# Usage: redis_py.py NAME SENTINEL...
# Appends 0, 1, 2... to the list "redis-py", and prints each number that is acknowledged.
import itertools
import sys
import time

from redis.exceptions import RedisError
from redis.sentinel import Sentinel

name, *addresses = sys.argv[1:]
sentinels = [(host, int(port)) for host, port in (address.split(":") for address in addresses)]
client = Sentinel(sentinels, socket_timeout=0.5).master_for(name)
for n in itertools.count():
    try:
        client.rpush("redis-py", n)
        print(n, flush=True)
    except RedisError:
        pass
    time.sleep(0.005)
