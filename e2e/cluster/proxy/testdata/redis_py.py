"""Appends 0, 1, 2 and so on to each list named, through a plain client, until
standard input closes. Then prints how many it sent to each, and which failed."""

import json
import select
import sys

import redis

host, port, *lists = sys.argv[1:]
client = redis.Redis(host=host, port=int(port))
reports = {key: {"Sent": 0, "Failed": {}} for key in lists}
while not select.select([sys.stdin], [], [], 0.001)[0]:
    for key, report in reports.items():
        try:
            client.rpush(key, report["Sent"])
        except redis.RedisError as error:
            report["Failed"][report["Sent"]] = str(error)
        report["Sent"] += 1
    client.exists(*lists)  # A read never fails.
json.dump(reports, sys.stdout)
