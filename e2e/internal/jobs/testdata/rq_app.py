"""RQ. The worker also reads this module as its settings."""
import os
from datetime import timedelta

from redis import Redis
from rq import Queue, Retry, Worker, get_current_job
from rq.job import Job

from ledger import PATIENCE, eventually, expect, payload, produce, record

REDIS_URL = os.environ["REDIS_URL"]
QUEUES = ["default", "mail"]

connection = Redis.from_url(REDIS_URL)
default, mail = (Queue(name, connection=connection) for name in QUEUES)


def work(data):
    record("finished", data["job"])
    return data


def flaky(data):
    if get_current_job().retries_left:
        raise RuntimeError("not yet")
    return work(data)


def add(job):
    data, job_id = payload(job), f"job-{job}"
    match job % 5:
        case 0:
            default.enqueue("rq_app.work", data, job_id=job_id)
        case 1:
            mail.enqueue("rq_app.work", data, job_id=job_id, at_front=True)
        case 2:
            default.enqueue_in(timedelta(seconds=0.1), "rq_app.work", data, job_id=job_id)
        case 3:
            default.enqueue("rq_app.flaky", data, job_id=job_id, retry=Retry(max=1))
        case 4:
            default.enqueue("rq_app.work", data, job_id=job_id, depends_on=mail.enqueue("builtins.len", data))


def check(job):
    stored = Job.fetch(f"job-{job}", connection=connection)
    eventually(stored.get_status, "finished")
    expect(stored.latest_result(timeout=PATIENCE).return_value, payload(job))
    expect(Worker.count(connection=connection), 1)


if __name__ == "__main__":
    produce(add, check)
