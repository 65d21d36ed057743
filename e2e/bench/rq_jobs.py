"""Adds JOBS jobs to two queues, works them with RQ's default worker, and prints the seconds that took."""
import os
import time

from redis import Redis
from rq import Queue, Worker

jobs, connection = int(os.environ["JOBS"]), Redis.from_url(os.environ["REDIS_URL"])
queues = [Queue(name, connection=connection) for name in ("default", "mail")]

began = time.monotonic()
for job in range(jobs):
    queues[job % 2].enqueue("builtins.len", f"order {job}")
Worker(queues, connection=connection).work(burst=True, logging_level="WARNING")
took = time.monotonic() - began

if (finished := sum(queue.finished_job_registry.count for queue in queues)) != jobs:
    raise SystemExit(f"{finished} of {jobs} jobs have finished")
print("seconds:", took)
