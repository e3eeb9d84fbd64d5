"""The same two routes for gunicorn (WSGI) and for uvicorn (ASGI), with no shutdown code."""

import asyncio
import time

SLOW_SECONDS = 0.01
SLOW_RESULT = b"slow result\n"


def wsgi(environ, start_response):
    if environ["REQUEST_METHOD"] == "POST":
        body = environ["wsgi.input"].read()
    else:
        time.sleep(SLOW_SECONDS)
        body = SLOW_RESULT
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


async def asgi(scope, receive, send):
    if scope["method"] == "POST":
        body, has_more = b"", True
        while has_more:
            message = await receive()
            body, has_more = body + message.get("body", b""), message.get("more_body")
    else:
        await asyncio.sleep(SLOW_SECONDS)
        body = SLOW_RESULT
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
