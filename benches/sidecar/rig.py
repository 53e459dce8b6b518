"""Starting servers on loopback, and reading what they cost. Linux only."""

import os
import re
import resource
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# A proxy has one core to itself. The load and the app share another.
LOAD_CORE, PROXY_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
PATH = "/orders/12345/items"
HEADERS = [
    "User-Agent: checkout/4.2 (linux; x86_64)",
    "Accept: application/json",
    "Authorization: Bearer " + "t" * 120,
    "traceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
]
PATIENCE = 30


@dataclass(frozen=True)
class Server:
    """A running process, and the port that it serves."""

    pid: int
    port: int

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, from the kernel's clock for the process."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def mib(self, field: str) -> float:
        return number(rf"{field}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text()) / 1024

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def connect(self, source: str = "127.0.0.1") -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE, (source, 0))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection


def prepare(is_pinned: bool = True) -> None:
    """Allows as many descriptors as may be, and moves this process and its children to the load's core."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if is_pinned:
        os.sched_setaffinity(0, {LOAD_CORE})


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command: Sequence[object], port: int, core: int | None = None) -> Iterator[Server]:
    """Runs `command` until the block ends, which it enters once `port` takes connections."""
    words = [str(word) for word in ([] if core is None else ["taskset", "-c", core]) + list(command)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not accepts(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{shlex.join(words)} did not listen on {port}")
                time.sleep(0.001)
            yield Server(process.pid, port)
        finally:
            process.kill()


def request(path: str = PATH, extra: Sequence[str] = ()) -> bytes:
    return "\r\n".join([f"GET {path} HTTP/1.1", "Host: app", *HEADERS, *extra, "", ""]).encode()


def status_of(connection: socket.socket) -> int:
    """Reads a whole response that has a length."""
    received = b""
    while not is_whole(received):
        received += connection.recv(65536) or sys.exit(f"a response broke off after {received!r}")
    return int(received[9:12])


def is_whole(response: bytes) -> bool:
    head, blank, body = response.partition(b"\r\n\r\n")
    return bool(blank) and len(body) >= number(r"(?i)content-length: (\d+)", head.decode())


def number(pattern: str, text: str) -> float:
    found = re.search(pattern, text)
    return float(found[1]) if found else sys.exit(f"nothing matches {pattern!r} in:\n{text}")


def replace(path: Path, text: str) -> None:
    """Writes a file so that no reader sees half of it."""
    path.with_suffix(".next").write_text(text)
    path.with_suffix(".next").rename(path)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")
