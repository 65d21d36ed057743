"""A Django site on the cache backend that the argument names.

A job is a visitor. Its session is in one database, and the cached pages, which
each job clears, are in another.
"""
import os
import sys
from itertools import count

import django
from django.conf import settings
from django.core.cache import cache, caches
from django.http import JsonResponse
from django.test import Client
from django.urls import path
from django.views.decorators.cache import cache_page

from ledger import expect, payload, produce, record

settings.configure(
    SECRET_KEY="for a test",
    ALLOWED_HOSTS=["testserver"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware"],
    SESSION_ENGINE="django.contrib.sessions.backends.cache",
    CACHES={
        "default": {"BACKEND": sys.argv[1], "LOCATION": os.environ["REDIS_URL"]},
        "pages": {"BACKEND": sys.argv[1], "LOCATION": os.environ["SECOND_REDIS_URL"]},
    },
)
django.setup()

renderings = count()
visitors = {}


def basket(request):
    if request.method == "POST":
        request.session["basket"] = payload(int(request.POST["job"]))
    return JsonResponse(request.session.get("basket", {}))


@cache_page(300, cache="pages")
def page(_request):
    return JsonResponse({"rendering": next(renderings)})


urlpatterns = [path("basket", basket), path("page", page)]


def entries(job):
    return {f"{name}:{job}": value for name, value in payload(job).items()}


def add(job):
    visitor, pages = visitors.setdefault(job, Client()), caches["pages"]
    expect(visitor.post("/basket", {"job": job}).json(), payload(job))
    cache.set_many(entries(job))
    expect([cache.add(f"visits:{job}", 1), cache.add(f"visits:{job}", 5), cache.incr(f"visits:{job}")], [True, False, 2])
    expect(cache.touch(f"visits:{job}", None), True)

    first = visitor.get("/page").json()
    expect(visitor.get("/page").json(), first)
    pages.clear()
    expect(visitor.get("/page").json() == first, False)

    if hasattr(pages, "delete_pattern"):  # only django-redis has these
        with cache.lock(f"lock:{job}"):
            pages.set_many({f"draft:{job}:{i}": i for i in range(3)})
            expect(pages.delete_pattern(f"draft:{job}:*"), 3)
    record("finished", job)


def check(job):
    expect(visitors[job].get("/basket").json(), payload(job))
    expect(cache.get_many([*entries(job), f"visits:{job}"]), entries(job) | {f"visits:{job}": 2})


produce(add, check)
