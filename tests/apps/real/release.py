"""A Django site with production settings. The file `release` has its number and its fault."""

import itertools
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.urls import path

release, kind = Path("release").read_text().split()
# To gunicorn's whole group, as it would replace a single worker by itself.
fault = {"Dying": signal.SIGKILL, "HangingLate": signal.SIGSTOP}.get(kind)
orders = itertools.count(1)

if kind == "Broken":
    import missing  # noqa: F401
if kind == "HangingEarly":
    time.sleep(3600)


def note(what: str) -> None:
    with open("../journal", "a") as journal:
        journal.write(f"{what} {release}\n")


def order(request: HttpRequest) -> HttpResponse:
    note(request.body.decode())
    if next(orders) == 10 and fault:
        note(f"fault-at-{time.time_ns() // 1_000_000}")
        os.killpg(0, fault)
    time.sleep(int(request.GET["ms"]) / 1000)
    return HttpResponse(release)


def events(request: HttpRequest) -> StreamingHttpResponse:
    def each() -> Iterator[str]:
        for _ in range(20):
            yield f"data: {release}\n\n"
            time.sleep(0.1)

    note(request.GET["id"])
    return StreamingHttpResponse(each(), content_type="text/event-stream")


urlpatterns = [
    path(
        "healthz",
        lambda request: HttpResponse(status=500 if kind == "Unready" else 200),
    ),
    path("release", lambda request: HttpResponse(release)),
    path("order", order),
    path("events", events),
]

settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="test",
    ALLOWED_HOSTS=["shop.example"],
    SECURE_SSL_REDIRECT=True,
    SECURE_PROXY_SSL_HEADER=("HTTP_X_FORWARDED_PROTO", "https"),
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
    ],
)
wsgi = get_wsgi_application()
