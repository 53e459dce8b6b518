"""How long a proxy takes to start, and what it costs with nothing to do."""

import argparse
import shutil
import statistics
import time
from contextlib import ExitStack

from rig import heading, prepare, request, row, status_of
from servers import Job, Stage, stage

STARTS = 9
IDLE_SECONDS = 20


def start_to_answer(at: Stage, name: str, is_first: bool) -> float:
    """Milliseconds from the command to the first 200 through it."""
    if is_first:
        shutil.rmtree(at.folder / "state", ignore_errors=True)
    began = time.perf_counter()
    with at.proxy(name, Job(at.app.port)) as server, server.connect() as connection:
        connection.sendall(request())
        while status_of(connection) != 200:
            connection.sendall(request())
        return (time.perf_counter() - began) * 1e3


def main(args: argparse.Namespace) -> None:
    prepare()
    names = ["weirgate", *args.peers]
    with stage(args.binary) as at, ExitStack() as held:
        heading("", *names)
        for title, is_first in ("start to first answer, with no state folder", True), ("the same, with one", False):
            times = [statistics.median(start_to_answer(at, name, is_first) for _ in range(STARTS)) for name in names]
            row(title, *(f"{ms:.0f} ms" for ms in times))
        servers = [held.enter_context(at.proxy(name, Job(at.app.port))) for name in names]
        time.sleep(2)
        before = [server.cpu_seconds() for server in servers]
        time.sleep(IDLE_SECONDS)
        shares = [(server.cpu_seconds() - spent) / IDLE_SECONDS for server, spent in zip(servers, before)]
        row("idle, of one core", *(f"{share:.3%}" for share in shares))
        row("idle, resident", *(f"{server.mib('VmRSS'):.1f} MiB" for server in servers))
