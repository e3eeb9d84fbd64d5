"""Uses the example through Python's `websockets`, and prints how each connection was closed."""

import asyncio
import sys

import websockets


async def main(url: str) -> None:
    echo, first, second = [
        await websockets.connect(url + path) for path in ("/", "/chat", "/chat")
    ]
    for message in ("Zoë", bytes(range(256)) * 2000):
        await echo.send(message)
        assert await echo.recv() == message
    await echo.send(["in ", "frag", "ments"])
    assert await echo.recv() == "in fragments"
    await (await echo.ping())

    await first.send("hello, all")
    assert [await first.recv(), await second.recv()] == ["hello, all"] * 2
    await second.close(4000)
    print("left with", second.close_code)

    large = await websockets.connect(url)
    try:
        await large.send(bytes(8 << 20))
        await large.recv()
    except websockets.ConnectionClosed as closed:
        print("refused with", closed.rcvd.code)

    print("waiting", flush=True)
    for socket in (echo, first):
        await socket.wait_closed()
    print("closed with", echo.close_code, first.close_code, echo.close_reason)


asyncio.run(main(sys.argv[1]))
