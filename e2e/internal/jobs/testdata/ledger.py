"""What the Python applications share: the ledger, and the producer's loop."""
import os
import sys
import time

PATIENCE = 30


def record(event, job, detail=""):
    with open(os.environ["LEDGER"], "a", encoding="utf-8") as ledger:
        ledger.write(f"{event} {job} {detail}\n")


def payload(job):
    return {"job": job, "text": 'żółć "🐟"\r\n'}


def expect(got, want):
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def eventually(read, want):
    deadline = time.monotonic() + PATIENCE
    while (got := read()) != want and time.monotonic() < deadline:
        time.sleep(0.005)
    expect(got, want)


def produce(add, check):
    actions = {"add": (add, "acknowledged", "refused"), "check": (check, "confirmed", "fault")}
    for line in sys.stdin:
        name, job = line.split()
        action, success, failure = actions[name]
        try:
            action(int(job))
        except Exception as error:
            record(failure, job, ascii(error))
        else:
            record(success, job)
