"""A Django site whose middleware guards /admin, with no login for anyone to have."""

from collections.abc import Callable

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse
from django.urls import path

Step = Callable[[HttpRequest], HttpResponse]


def guard(next_step: Step) -> Step:
    def step(request: HttpRequest) -> HttpResponse:
        return (
            HttpResponse(status=403)
            if request.path.startswith("/admin")
            else next_step(request)
        )

    return step


urlpatterns = [
    path("admin", lambda request: HttpResponse("secret")),
    path("origin", lambda request: HttpResponse(request.build_absolute_uri())),
    path(
        "refuse",
        lambda request: HttpResponse(status=413, headers={"Content-Length": 0}),
    ),
    path("echo", lambda request: HttpResponse(request.body)),
]

settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="test",
    ALLOWED_HOSTS=["*"],
    MIDDLEWARE=["shop.guard"],
)
wsgi = get_wsgi_application()
