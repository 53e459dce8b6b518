"""Measures a sidecar, on loopback. scripts/bench installs what this needs, builds the binary, and runs every part."""

import argparse

import latency
import memory
import race
import rest
import soak
from servers import PEERS

PARTS = {"race": race, "latency": latency, "rest": rest, "memory": memory, "soak": soak}


def listed(text: str) -> list[str]:
    return text.replace(",", " ").lower().split()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("binary")
parser.add_argument("part", choices=PARTS)
parser.add_argument("--peers", type=listed, default=PEERS, help=f"some of {','.join(PEERS)}")
parser.add_argument("--loads", type=listed, help="some of the race's loads, with commas")
parser.add_argument("--rounds", type=int, default=5, help="how many turns each proxy has in the race")
parser.add_argument("--seconds", type=int, default=1, help="how long a turn lasts")
parser.add_argument("--minutes", type=float, default=20, help="how long the soak lasts")
args = parser.parse_args()
if unknown := set(args.peers) - set(PEERS):
    parser.error(f"no peer is called {unknown.pop()}")
PARTS[args.part].main(args)
