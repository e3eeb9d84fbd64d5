"""The same two routes for gunicorn (WSGI) and for uvicorn (ASGI), with no shutdown code."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

Message = dict[str, Any]

SLOW_SECONDS = 0.01
SLOW_RESULT = b"slow result\n"


def wsgi(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    if environ["REQUEST_METHOD"] == "POST":
        body = environ["wsgi.input"].read()
    else:
        time.sleep(SLOW_SECONDS)
        body = SLOW_RESULT
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


async def asgi(
    scope: Message,
    receive: Callable[[], Awaitable[Message]],
    send: Callable[[Message], Awaitable[None]],
) -> None:
    if scope["method"] == "POST":
        body, has_more = b"", True
        while has_more:
            message = await receive()
            body, has_more = (
                body + message.get("body", b""),
                message.get("more_body", False),
            )
    else:
        await asyncio.sleep(SLOW_SECONDS)
        body = SLOW_RESULT
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
