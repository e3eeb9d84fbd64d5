"""Your server. Start at docs/lab/1-answer.md, and check it with `make lab-check`."""

import os
import signal
import socket


def setting(name: str, default: int) -> int:
    """The number in the environment variable `name`, or `default` if it is not set."""
    return int(os.environ.get(name, default))


def main() -> None:
    port = setting("PORT", 3800)
    listener = socket.create_server(("127.0.0.1", port))
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}")

    while True:
        # Stage 1: instead of sleeping, accept a client, read its request, and answer.
        signal.pause()


if __name__ == "__main__":
    main()
