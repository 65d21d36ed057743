"""Celery, with its broker in one database and its results in another."""
import os

from celery import Celery, chord

from ledger import PATIENCE, expect, payload, produce, record

app = Celery("celery_app", broker=os.environ["REDIS_URL"], backend=os.environ["SECOND_REDIS_URL"])


@app.task(name="work")
def work(data):
    record("finished", data["job"])
    return data


@app.task(name="flaky", bind=True)
def flaky(self, data):
    if self.request.retries == 0:
        raise self.retry(countdown=0)
    return work(data)


@app.task(name="part")
def part(name, value):
    return {name: value}


@app.task(name="assemble")
def assemble(parts):
    return work(parts[0] | parts[1])


def add(job):
    data, task_id = payload(job), f"job-{job}"
    match job % 5:
        case 0:
            work.apply_async([data], task_id=task_id)
        case 1:
            work.apply_async([data], task_id=task_id, queue="mail", priority=6)
        case 2:
            work.apply_async([data], task_id=task_id, countdown=0.1)
        case 3:
            flaky.apply_async([data], task_id=task_id)
        case 4:
            chord(part.s(*item) for item in data.items())(assemble.s().set(task_id=task_id))


def check(job):
    expect(app.AsyncResult(f"job-{job}").get(timeout=PATIENCE), payload(job))
    if job == 0:
        # Remote control goes by pub/sub, on channels that are named after the database.
        expect(len(app.control.ping(timeout=PATIENCE, limit=1)), 1)


if __name__ == "__main__":
    produce(add, check)
