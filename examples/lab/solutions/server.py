"""All nine stages of the lab in Python. The states are those of examples/mini.rs."""

import os
import re
import selectors
import signal
import socket
import sys
import time
from collections.abc import Callable
from enum import Enum, auto
from selectors import EVENT_READ, EVENT_WRITE
from typing import NamedTuple


def setting(name: str, default: int) -> int:
    return int(os.environ.get(name, default))


HEADERS_TIMEOUT_MS = setting("HEADERS_TIMEOUT_MS", 10_000)
REQUEST_TIMEOUT_MS = setting("REQUEST_TIMEOUT_MS", 30_000)
KEEP_ALIVE_TIMEOUT_MS = setting("KEEP_ALIVE_TIMEOUT_MS", 75_000)
IDLE_GRACE_MS = setting("IDLE_GRACE_MS", 500)
SHUTDOWN_TIMEOUT_MS = setting("SHUTDOWN_TIMEOUT_MS", 8_000)
LINGER_MS = 2_000
ACCEPT_RETRY_MS = 100
READ_BYTES = 64 * 1024
MAX_HEAD_BYTES = 16 * 1024
MAX_BODY_BYTES = 16 * 1024 * 1024
SO_BINDTOIFINDEX = 62  # Linux's number for it. Older Pythons have no name for it.
NO_SUCH_INTERFACE = 2**31 - 1

Callback = Callable[[], None]


class Timer(NamedTuple):
    due: float
    callback: Callback


class Loop:
    """Waits for sockets and for times, and calls back."""

    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self.timers: dict[object, Timer] = {}

    def watch(self, sock: socket.socket, events: int, callback: Callback) -> None:
        self.forget(sock)
        self.selector.register(sock, events, callback)

    def forget(self, sock: socket.socket) -> None:
        if sock.fileno() in self.selector.get_map():
            self.selector.unregister(sock)

    def set_timer(self, name: object, ms: int, callback: Callback) -> None:
        """A name has one timer at most, so setting it again moves it."""
        self.timers[name] = Timer(time.monotonic() + ms / 1000, callback)

    def time_to_next(self) -> float | None:
        now = time.monotonic()
        return min((timer.due - now for timer in self.timers.values()), default=None)

    def turn(self) -> None:
        # The only place where the program sleeps.
        for key, _ in self.selector.select(self.time_to_next()):
            key.data()
        now = time.monotonic()
        for name, timer in sorted(self.timers.items(), key=lambda item: item[1].due):
            # An earlier callback may have moved or removed this timer.
            if timer.due <= now and self.timers.get(name) is timer:
                del self.timers[name]
                timer.callback()


class Server:
    def __init__(self, port: int) -> None:
        self.loop = Loop()
        self.connections: set[Connection] = set()
        self.draining = False
        self.exit_code = 0
        self.catch_signals()
        self.listener = socket.create_server(("127.0.0.1", port))
        self.listener.setblocking(False)
        self.listening = True
        self.loop.watch(self.listener, EVENT_READ, self.accept)
        print(f"listening on http://127.0.0.1:{self.listener.getsockname()[1]}")

    def catch_signals(self) -> None:
        """The self-pipe. Python writes a byte to it for each signal that has a handler."""
        self.signal_reader, self.signal_writer = socket.socketpair()
        self.signal_writer.setblocking(False)
        signal.set_wakeup_fd(self.signal_writer.fileno())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        self.loop.watch(self.signal_reader, EVENT_READ, self.on_signal)

    def run(self) -> int:
        """The deadline's timer is not in this condition, so it is unreferenced."""
        while self.listening or self.connections:
            self.loop.turn()
        return self.exit_code

    def accept(self) -> None:
        while self.listening:
            try:
                sock, _ = self.listener.accept()
            except BlockingIOError:
                self.loop.watch(self.listener, EVENT_READ, self.accept)
                return
            except OSError:
                # Most likely we are out of descriptors, until some connection closes.
                self.loop.forget(self.listener)
                self.loop.set_timer("accept", ACCEPT_RETRY_MS, self.accept)
                return
            self.connections.add(Connection(self, sock))

    def on_signal(self) -> None:
        self.signal_reader.recv(READ_BYTES)
        if not self.draining:
            self.drain()

    def drain(self) -> None:
        self.draining = True
        # Turn newcomers away, and give the handshakes under way time to finish.
        self.listener.setsockopt(socket.SOL_SOCKET, SO_BINDTOIFINDEX, NO_SUCH_INTERFACE)
        self.loop.set_timer("grace", IDLE_GRACE_MS, self.close_listener)
        for connection in self.connections:
            if connection.state is State.IDLE:
                connection.idle()
        self.loop.set_timer("deadline", SHUTDOWN_TIMEOUT_MS, self.force_exit)

    def close_listener(self) -> None:
        if self.listening:
            self.accept()
            self.listening = False
            self.loop.forget(self.listener)
            self.listener.close()

    def force_exit(self) -> None:
        self.exit_code = 1
        self.close_listener()
        for connection in list(self.connections):
            connection.close()


class State(Enum):
    """What a connection is waiting for."""

    IDLE = auto()  # The first byte of a request.
    HEAD = auto()  # The rest of the request line and the headers.
    BODY = auto()  # The rest of the body.
    HANDLING = auto()  # A timer, which stands for slow work.
    WRITING = auto()  # Room in the kernel for the rest of the response.
    CLOSING = auto()  # The client to close its end.


class Connection:
    def __init__(self, server: Server, sock: socket.socket) -> None:
        self.server = server
        self.loop = server.loop
        self.sock = sock
        self.input = bytearray()
        self.output = bytearray()
        self.line = ""  # The method and the target, as in "GET /".
        self.body_length = 0
        self.keep_alive = False
        sock.setblocking(False)
        self.idle()

    def enter(self, state: State, ms: int, then: Callback) -> None:
        """Every state has a time limit, and asks only for the event that it needs."""
        self.state = state
        self.loop.set_timer(self, ms, lambda: self.on_timeout(then))
        if state is State.HANDLING:
            self.loop.forget(self.sock)
        else:
            events = EVENT_WRITE if state is State.WRITING else EVENT_READ
            self.loop.watch(self.sock, events, self.on_ready)

    def idle(self) -> None:
        ms = IDLE_GRACE_MS if self.server.draining else KEEP_ALIVE_TIMEOUT_MS
        self.enter(State.IDLE, ms, self.close)

    def on_timeout(self, then: Callback) -> None:
        # Input beats the timer: a request may have come since the last poll.
        self.on_ready()
        if self in self.server.connections and self not in self.loop.timers:
            then()

    def on_ready(self) -> None:
        try:
            if self.state is State.WRITING:
                self.write()
            elif self.state is not State.HANDLING:
                self.read()
        except BlockingIOError:
            pass
        except OSError:  # A client's fault ends only its own connection.
            self.close()

    def read(self) -> None:
        chunk = self.sock.recv(READ_BYTES)
        if not chunk:
            self.close()
        elif self.state is not State.CLOSING:
            self.input += chunk
            self.advance()

    def advance(self) -> None:
        if self.state is State.IDLE and self.input:
            self.enter(State.HEAD, HEADERS_TIMEOUT_MS, self.too_slow)
        if self.state is State.HEAD:
            self.take_head()
        if self.state is State.BODY and len(self.input) >= self.body_length:
            self.route()

    def take_head(self) -> None:
        end = self.input.find(b"\r\n\r\n", 0, MAX_HEAD_BYTES)
        if end >= 0:
            first, *lines = self.input[:end].decode("latin-1").split("\r\n")
            del self.input[: end + 4]
            fields = (line.lower().partition(":") for line in lines)
            self.begin(first, {name: value.strip() for name, _, value in fields})
        elif len(self.input) >= MAX_HEAD_BYTES:
            self.reject("431 Request Header Fields Too Large")

    def begin(self, first_line: str, headers: dict[str, str]) -> None:
        parts = re.fullmatch(r"(\S+ \S+) HTTP/1\.([01])", first_line)
        length = headers.get("content-length", "0")
        if not parts or not re.fullmatch(r"\d{1,20}", length):
            self.reject("400 Bad Request")
        elif not first_line.startswith(("GET ", "POST ")):
            self.reject("501 Not Implemented")
        elif "transfer-encoding" in headers:
            self.reject("411 Length Required")
        elif int(length) > MAX_BODY_BYTES:
            self.reject("413 Content Too Large")
        else:
            self.line, self.body_length = parts[1], int(length)
            asks_to_close = "close" in headers.get("connection", "")
            self.keep_alive = parts[2] == "1" and not asks_to_close
            self.enter(State.BODY, REQUEST_TIMEOUT_MS, self.too_slow)

    def route(self) -> None:
        body = bytes(self.input[: self.body_length])
        del self.input[: self.body_length]
        if self.line == "GET /":
            self.respond("200 OK", b"hello\n")
        elif self.line == "POST /echo":
            self.respond("200 OK", body)
        elif slow := re.fullmatch(r"GET /slow\?ms=(\d{1,5})", self.line):
            self.enter(State.HANDLING, int(slow[1]), self.done)
        else:
            self.respond("404 Not Found", b"no such route\n")

    def done(self) -> None:
        self.respond("200 OK", b"done\n")

    def too_slow(self) -> None:
        self.reject("408 Request Timeout")

    def reject(self, status: str) -> None:
        """After a broken request we cannot tell where the next would begin."""
        self.keep_alive = False
        self.respond(status, b"")

    def respond(self, status: str, body: bytes) -> None:
        self.keep_alive &= not self.server.draining
        connection = "keep-alive" if self.keep_alive else "close"
        headers = f"Content-Length: {len(body)}\r\nConnection: {connection}"
        self.output += f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode() + body
        self.enter(State.WRITING, REQUEST_TIMEOUT_MS, self.close)

    def write(self) -> None:
        del self.output[: self.sock.send(self.output)]
        if self.output:
            return
        if self.keep_alive:
            self.idle()
            self.advance()
        else:
            # Closing with unread input is a reset, which can destroy the response.
            self.sock.shutdown(socket.SHUT_WR)
            self.enter(State.CLOSING, LINGER_MS, self.close)

    def close(self) -> None:
        self.loop.forget(self.sock)
        self.loop.timers.pop(self, None)
        self.server.connections.discard(self)
        self.sock.close()


if __name__ == "__main__":
    sys.exit(Server(setting("PORT", 3800)).run())
