"""Starting and stopping throwaway servers on 127.0.0.1."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
START_SECONDS = 300


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [int(probe.getsockname()[1]) for probe in probes]


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serving(
    command: Sequence[str | Path],
    options: dict[str, Any],
    is_ready: Callable[[], bool],
    stop: int = signal.SIGKILL,
) -> Iterator["subprocess.Popen[bytes]"]:
    """`options` are those of `subprocess.Popen`. The server's output goes to server.log in their `cwd`."""
    log = Path(options["cwd"], "server.log")
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, **options) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start: {log.read_text()}")
                time.sleep(0.1)
            yield server
        finally:
            server.send_signal(stop)
