"""Whether memory and descriptors stay flat while paths, callers and rules keep changing."""

import argparse
import random
import statistics
import subprocess
import sys
import time
from collections import Counter

from rig import Server, heading, prepare, replace, request, row, status_of
from servers import RULES, Job, stage

CONNECTIONS_A_SECOND = 20
REQUESTS_A_CONNECTION = 10
RULES_LAST = 5
# The last quarter may exceed the second by this much. The first is left for caches and bounded tables to fill.
MOST_MIB_GAINED, MOST_DESCRIPTORS_GAINED = 1, 2


def rules(rng: random.Random) -> str:
    kinds = [
        'kind = "limit"\nlimit = "2/s"\nper = "address"',
        'kind = "limit"\nlimit = "1/s"\nper = "header:x-key"',
        'kind = "limit"\nlimit = "5/s"\nburst = 2\nper = "query:key"',
        'kind = "concurrency"\nmax_in_flight = 4\nper = "caller"',
        'kind = "breaker"\nconsecutive_failures = 3',
        'kind = "degrade"',
    ]
    ids = rng.sample(range(10**9), 20)
    return RULES + "".join(f'[rules.r{id}]\nroute = "/s{id % 50}/{{*rest}}"\n{rng.choice(kinds)}\n' for id in ids)


def visit(server: Server, rng: random.Random, statuses: Counter[int]) -> None:
    """One connection from a new address, which ends well, in mid-head, in mid-upload or in mid-download."""
    with server.connect(f"127.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randrange(1, 255)}") as connection:
        for _ in range(REQUESTS_A_CONNECTION):
            word, key = "".join(rng.choices("ghijklmnopqrstuvwxyz", k=8)), rng.randrange(10**9)
            path = rng.choice([f"/s{key % 50}/{word}", f"/s{key % 50}/{key}/items", f"/{word}"])
            connection.sendall(request(f"{path}?key={key}", [f"X-Key: {key}"]))
            statuses[status_of(connection)] += 1
        endings = [b"", request()[:40], request(extra=["Content-Length: 9"]) + b"half", request("/files/1m")]
        connection.sendall(rng.choice(endings))


def main(args: argparse.Namespace) -> None:
    prepare(is_pinned=False)
    rng, seconds = random.Random(1), round(args.minutes * 60)
    statuses: Counter[int] = Counter()
    readings: list[tuple[float, int]] = []
    with stage(args.binary) as at, at.proxy("weirgate", Job(at.app.port), core=None) as server:
        began = time.monotonic()
        for second in range(seconds):
            if second % RULES_LAST == 0:
                replace(at.folder / "rules.toml", rules(rng))
                http2 = ["h2load", "-n50", "-m10", f"http://127.0.0.1:{server.port}/s{second % 50}/{second}"]
                subprocess.run(http2, check=True, capture_output=True)
            for turn in range(1, CONNECTIONS_A_SECOND + 1):
                visit(server, rng, statuses)
                time.sleep(max(0, began + second + turn / CONNECTIONS_A_SECOND - time.monotonic()))
            readings.append((server.mib("VmRSS"), server.descriptors()))
    heading("quarter of the soak", "resident, median", "at most", "descriptors, median", "at most")
    medians = []
    for quarter in range(4):
        mib, descriptors = zip(*readings[quarter * seconds // 4 : (quarter + 1) * seconds // 4])
        medians.append((statistics.median(mib), statistics.median(descriptors)))
        row(quarter + 1, f"{medians[-1][0]:.1f} MiB", f"{max(mib):.1f} MiB", f"{medians[-1][1]:.0f}", max(descriptors))
    print(f"\nHTTP/1.1 statuses: {dict(sorted(statuses.items()))}")
    if statuses.keys() - {200, 429, 503}:
        sys.exit("a status is neither the app's nor a rule's")
    if medians[3][0] - medians[1][0] > MOST_MIB_GAINED or medians[3][1] - medians[1][1] > MOST_DESCRIPTORS_GAINED:
        sys.exit("memory or descriptors grew")
