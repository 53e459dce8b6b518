"""What a proxy adds to a request's time at a fixed rate, while buckets close and while rules change."""

import argparse
import gc
import select
import socket
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from rig import Server, heading, is_whole, prepare, replace, request, row
from servers import RULES, Job, stage

RATE = 500
BUCKET = 4
# A node sends a bucket to the store within this long of closing it.
SENT_WITHIN = 1.1
MANY_RULES = 100

# The wall-clock time at which a request was sent, and the seconds that it took.
Sample = tuple[float, float]


def sample(servers: dict[str, Server], seconds: int, each_second: Callable[[int], None]) -> dict[str, list[Sample]]:
    """Asks the servers in turn, on a schedule that waits for no answer."""
    names, message = list(servers), request()
    idle = {name: [server.connect() for _ in range(4)] for name, server in servers.items()}
    waiting: dict[socket.socket, tuple[str, float, float, bytes]] = {}
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    rate, began, sent, second = RATE * len(names), time.perf_counter(), 0, 0
    while sent < rate * seconds or waiting:
        pause = began + sent / rate - time.perf_counter() if sent < rate * seconds else 1
        for connection in select.select(list(waiting), [], [], max(pause, 0))[0]:
            name, wall, start, received = waiting.pop(connection)
            received += connection.recv(65536) or sys.exit(f"{name} closed a connection")
            took = time.perf_counter() - start
            if not is_whole(received):
                waiting[connection] = (name, wall, start, received)
            elif received.startswith(b"HTTP/1.1 200"):
                samples[name].append((wall, took))
                idle[name].append(connection)
            else:
                sys.exit(f"{name} answered {received!r}")
        if pause <= 0:
            if sent >= second * rate and not waiting:
                each_second(second)
                second += 1
            name = names[sent % len(names)]
            connection = idle[name].pop() if idle[name] else servers[name].connect()
            waiting[connection] = (name, time.time(), time.perf_counter(), b"")
            connection.sendall(message)
            sent += 1
    for connections in idle.values():
        for connection in connections:
            connection.close()
    return samples


def percentile(samples: list[Sample], share: float) -> float:
    return sorted(took for _, took in samples)[int(share * len(samples))] * 1e6


def report(when: str, samples: dict[str, list[Sample]], counts: Callable[[float], bool]) -> None:
    direct, *proxied = ([one for one in each if counts(one[0])] for each in samples.values())
    added = [[percentile(each, share) - percentile(direct, share) for share in (0.5, 0.99, 0.999)] for each in proxied]
    row(when, *(" / ".join(f"{micros:.0f}" for micros in each) for each in added))


def main(args: argparse.Namespace) -> None:
    prepare()
    gc.disable()
    with stage(args.binary) as at, ExitStack() as held:
        proxies = {name: held.enter_context(at.proxy(name, Job(at.app.port))) for name in ["weirgate", *args.peers]}
        servers = {"direct": at.app, **proxies}

        def change_rules(second: int) -> None:
            rule = '[rules.r{0}]\nkind = "limit"\nroute = "/r{0}/{{id}}"\nlimit = "{1}/s"\n'
            replace(at.folder / "rules.toml", RULES + "".join(rule.format(n, second + 1) for n in range(MANY_RULES)))

        sample(servers, 1, lambda _: None)
        heading("added µs: median / p99 / p99.9", *proxies)
        steady = sample(servers, 6 * BUCKET, lambda _: None)
        report("between buckets", steady, lambda wall: wall % BUCKET >= SENT_WITHIN)
        report("while a bucket is closed and sent", steady, lambda wall: wall % BUCKET < SENT_WITHIN)
        report(f"while {MANY_RULES} rules change each second", sample(servers, 3 * BUCKET, change_rules), lambda _: True)
