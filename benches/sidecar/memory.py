"""Resident memory under huge bodies and many idle connections. Each figure is from a fresh sidecar."""

import argparse
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from rig import prepare

BLOCK = bytes(1 << 20)
GIGABYTES = 5
READ_A_SECOND = 250e6
CONNECTIONS = 10_000
PEAK_BOUND_MIB = 32
IDLE_BOUND_KIB = 20
HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


def read_head(stream: BinaryIO) -> str:
    return b"".join(iter(lambda: stream.readline().replace(b"\r\n", b"\n") or b"\n", b"\n")).decode()


def length_of(head: str) -> int:
    found = re.search(r"content-length: (\d+)", head, re.I)
    return int(found[1]) if found else 0


def pour(connection: socket.socket, size: int) -> None:
    for start in range(0, size, len(BLOCK)):
        connection.sendall(memoryview(BLOCK)[: size - start])


def drink(stream: BinaryIO, size: int, bytes_a_second: float) -> None:
    """Read `size` bytes no faster than the given rate, which keeps every buffer on the way full."""
    space, began, taken = memoryview(bytearray(len(BLOCK))), time.monotonic(), 0
    while taken < size:
        count = stream.readinto(space[: size - taken])
        if not count:
            raise EOFError(f"the body ended after {taken} of {size} bytes")
        taken += count
        time.sleep(max(0, began + taken / bytes_a_second - time.monotonic()))


def start_app(bytes_a_second: float) -> int:
    """An app that reads each body, and answers /N with N bytes."""

    def serve(connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as stream:
            while head := read_head(stream):
                drink(stream, length_of(head), bytes_a_second)
                size = int(head.split()[1][1:])
                connection.sendall(f"HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n".encode())
                pour(connection, size)

    def accept() -> None:
        while True:
            connection, _ = listener.accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=serve, args=[connection], daemon=True).start()

    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()[1]


class Sidecar:
    def __init__(self, pid: int, port: int, bytes_a_second: float) -> None:
        self.pid, self.port, self.bytes_a_second = pid, port, bytes_a_second

    def kib(self, field: str) -> int:
        return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1])

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def exchange(self, up: int, down: int) -> socket.socket:
        connection = self.connect()
        connection.sendall(f"POST /{down} HTTP/1.1\r\nHost: app\r\nContent-Length: {up}\r\n\r\n".encode())
        pour(connection, up)
        with connection.makefile("rb") as stream:
            head = read_head(stream)
            if not head.startswith("HTTP/1.1 200") or length_of(head) != down:
                sys.exit(f"unexpected response: {head}")
            drink(stream, down, self.bytes_a_second)
        return connection

    def greet_in_http2(self) -> socket.socket:
        connection = self.connect()
        connection.sendall(HTTP2_GREETING)
        if connection.recv(1024)[3] != 4:
            sys.exit("the sidecar sent no SETTINGS frame")
        return connection


@contextmanager
def sidecar(binary: str, app: int, bytes_a_second: float) -> Iterator[Sidecar]:
    with tempfile.TemporaryDirectory() as state:
        flags = ["--service", "memory", "--listen", "127.0.0.1:0", "--upstream", str(app), "--state-dir", state]
        with subprocess.Popen([binary, "sidecar", *flags], stderr=subprocess.PIPE, text=True) as process:
            try:
                log = ""
                while "ready to serve" not in log:
                    log += process.stderr.readline() or sys.exit(f"the sidecar did not start:\n{log}")
                yield Sidecar(process.pid, int(re.search(r"listening on \S+:(\d+)", log)[1]), bytes_a_second)
            finally:
                process.kill()


def cost_of_idle(subject: Sidecar, count: int, open_one: Callable[[Sidecar], socket.socket]) -> tuple[float, float]:
    """KiB a connection, once all have been idle for two seconds and at the peak."""
    open_one(subject).close()
    before = subject.kib("VmRSS")
    with ExitStack() as held:
        for _ in range(count):
            held.enter_context(open_one(subject))
        time.sleep(2)
        if len(list(Path(f"/proc/{subject.pid}/fd").iterdir())) < count:
            sys.exit("the sidecar has closed some of the connections")
        return (subject.kib("VmRSS") - before) / count, (subject.kib("VmHWM") - before) / count


def main(args: argparse.Namespace) -> None:
    prepare(is_pinned=False)
    size, rate = GIGABYTES * 10**9, READ_A_SECOND
    app, within_bounds = start_app(rate), True

    for name, up, down in ("upload", size, 0), ("download", 0, size):
        with sidecar(args.binary, app, rate) as subject:
            at_rest = subject.kib("VmRSS") / 1024
            subject.exchange(up, down).close()
            peak = subject.kib("VmHWM") / 1024
        print(f"{GIGABYTES} GB {name}: {peak:.1f} MiB at the peak, {at_rest:.1f} MiB before", flush=True)
        within_bounds &= peak < PEAK_BOUND_MIB

    for name, open_one in ("HTTP/1.1", lambda subject: subject.exchange(0, 200)), ("HTTP/2", Sidecar.greet_in_http2):
        with sidecar(args.binary, app, rate) as subject:
            idle, peak = cost_of_idle(subject, CONNECTIONS, open_one)
        print(f"{CONNECTIONS} idle {name} connections: {idle:.1f} KiB each, {peak:.1f} at the peak", flush=True)
        within_bounds &= idle <= IDLE_BOUND_KIB
    if not within_bounds:
        sys.exit("a figure is over its bound")
