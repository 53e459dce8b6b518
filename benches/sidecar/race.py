"""Each proxy's own CPU time for a request, and its peak memory, under each kind of load."""

import argparse
import base64
import hashlib
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from rig import HEADERS, PATH, PATIENCE, Server, free_port, heading, number, prepare, request, row, serving, status_of
from servers import ORDER, Job, Stage, stage

# Loads a server for some seconds, and tells how many requests it served. Any failure ends the run.
Drive = Callable[[Server, int], float]
POST = f"""wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = '{{"note":"{"x" * 4085}"}}'
"""


@dataclass(frozen=True)
class Load:
    job: Job
    drive: Drive


def output_of(*command: object) -> str:
    headers = [word for header in HEADERS for word in ("-H", header)]
    return subprocess.run([*map(str, command), *headers], capture_output=True, text=True, check=True).stdout


def wrk(connections: int, *flags: object, path: str = PATH, scheme: str = "http") -> Drive:
    def drive(server: Server, seconds: int) -> float:
        url = f"{scheme}://127.0.0.1:{server.port}{path}"
        report = output_of("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", PATIENCE, *flags, url)
        if re.search("Non-2xx|Socket errors", report):
            sys.exit(f"requests failed:\n{report}")
        return number(r"(\d+) requests in", report)

    return drive


def h2load(*flags: object, path: str = PATH) -> Drive:
    def drive(server: Server, seconds: int) -> float:
        report = output_of("h2load", "-t1", "-c8", "-m16", f"-D{seconds}", *flags, f"http://127.0.0.1:{server.port}{path}")
        served = number(r"(\d+) succeeded", report)
        # A gRPC call that fails has the status 200 too, but no message.
        if number(r"(\d+) failed", report) or number(r"\((\d+)\) data", report) < served * len(ORDER):
            sys.exit(f"requests failed:\n{report}")
        return served

    return drive


def websockets(app: socket.socket) -> Drive:
    """This process is both ends of 64 WebSockets. A request is a message and its answer."""
    asked = bytes([0x81, 0x80 | 126, 0, len(ORDER), 0, 0, 0, 0]) + ORDER.encode()
    answered = bytes([0x81, 126, 0, len(ORDER)]) + ORDER.encode()
    offer = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {'A' * 22}=="]

    def open_one(server: Server) -> tuple[socket.socket, socket.socket]:
        client, head = server.connect(), b""
        client.sendall(request(extra=offer))
        # A health check connects and sends nothing.
        while not head:
            far = app.accept()[0]
            try:
                head = far.recv(65536)
            except ConnectionResetError:
                continue
        key = re.findall(rb"(?i)sec-websocket-key: (\S+)", head)[0] + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key).digest())
        far.sendall(b"HTTP/1.1 101 \r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n" % accept)
        if not client.recv(65536).startswith(b"HTTP/1.1 101"):
            sys.exit("the upgrade was refused")
        client.settimeout(None)
        return client, far

    def drive(server: Server, seconds: int) -> float:
        pairs, count, end = [open_one(server) for _ in range(64)], 0, time.monotonic() + seconds
        while time.monotonic() < end:
            for sender, frame in enumerate([asked, answered]):
                for pair in pairs:
                    pair[sender].sendall(frame)
                if any(pair[1 - sender].recv(len(frame), socket.MSG_WAITALL) != frame for pair in pairs):
                    sys.exit("a message was changed or lost")
            count += len(pairs)
        for client, far in pairs:
            client.close()
            far.close()
        return count

    return drive


@contextmanager
def loads(at: Stage) -> Iterator[dict[str, Load]]:
    redis, registrar, port = free_port(), free_port(), at.app.port
    grpc = ["-d", at.folder / "message", "-H", "content-type: application/grpc", "-H", "te: trailers"]
    with ExitStack() as held:
        held.enter_context(serving(["redis-server", "--bind", "127.0.0.1", "--port", redis, "--save", ""], redis))
        # This registers the app itself as the service that the egress load calls.
        held.enter_context(serving([*at.sidecar("app", registrar, port), "--advertise", f"127.0.0.1:{port}"], registrar))
        listener = held.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(PATIENCE)
        yield {
            "small": Load(Job(port), wrk(64)),
            "serial": Load(Job(port), wrk(1)),
            "wide": Load(Job(port), wrk(1000)),
            "post": Load(Job(port), wrk(64, "-s", at.write("post.lua", POST), path="/orders")),
            "churn": Load(Job(port), wrk(32, "-H", "Connection: close")),
            "large": Load(Job(port), wrk(16, path="/files/1m")),
            "h2": Load(Job(port, http2=True), h2load()),
            "redis": Load(Job(port, store=f"redis://127.0.0.1:{redis}"), wrk(64)),
            "tls": Load(Job(port, tls=True), wrk(64, scheme="https")),
            "grpc": Load(Job(at.grpc_port, http2=True, grpc=True), h2load(*grpc, path="/shop.Orders/Get")),
            "websocket": Load(Job(listener.getsockname()[1], websocket=True), websockets(listener)),
            "egress": Load(Job(port, egress=True), wrk(64, "-H", "Host: default.app.weirgate")),
        }


def await_callee(server: Server) -> None:
    for _ in range(PATIENCE * 10):
        with server.connect() as connection:
            connection.sendall(request().replace(b"Host: app", b"Host: default.app.weirgate"))
            if status_of(connection) == 200:
                return
        time.sleep(0.1)


def measure(at: Stage, name: str, load: Load, rounds: int, seconds: int) -> Iterator[tuple[float, float]]:
    """For each round, microseconds of CPU for a request, and MiB at the peak so far."""
    with at.proxy(name, load.job) as server:
        if load.job.egress:
            await_callee(server)
        load.drive(server, 1)
        for _ in range(rounds):
            before = server.cpu_seconds()
            served = load.drive(server, seconds) or sys.exit(f"{name} served nothing")
            yield (server.cpu_seconds() - before) * 1e6 / served, server.mib("VmHWM")


def main(args: argparse.Namespace) -> None:
    prepare()
    names = ["weirgate", *args.peers]
    with stage(args.binary) as at, loads(at) as known:
        heading("load", *names, "of the best peer")
        for load in args.loads or known:
            # The proxies take turns, so that a slow spell of the machine's falls on all of them.
            turns = (measure(at, name, known[load], args.rounds, args.seconds) for name in names)
            runs = list(zip(*zip(*turns, strict=True)))
            costs = [statistics.median(cost for cost, _ in run) for run in runs]
            cells = [f"{cost:.1f} µs, {run[-1][1]:.1f} MiB" for cost, run in zip(costs, runs)]
            row(load, *cells, f"{costs[0] / min(costs[1:]):.2f}" if args.peers else "")
