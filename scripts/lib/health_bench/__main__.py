"""Reads the arguments that scripts/bench/health passes on, and runs one part."""

from __future__ import annotations

import argparse
import json
import re
import sys
from pathlib import Path

from . import catalogue, faults, healthy
from .rehearsal import RehearsalError

UNITS_S = {"s": 1, "min": 60, "h": 3600}


def duration(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(s|min|h)", text)
    if not match:
        raise argparse.ArgumentTypeError(f'write a time such as 90s, 10min or 1h, not "{text}"')
    return float(match[1]) * UNITS_S[match[2]]


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f'write a whole number above 0, not "{text}"')
    return int(text)


def counts(text: str) -> list[int]:
    return [count(word) for word in text.split(",") if word]


def kinds(text: str) -> list[str]:
    names = [word for word in text.split(",") if word]
    for name in names:
        if name not in catalogue.KINDS:
            raise argparse.ArgumentTypeError(
                f'unknown kind "{name}"; there are {", ".join(catalogue.KINDS)}'
            )
    return names


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench/health")
    parser.add_argument("--tactus", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=count, required=True)
    parser.add_argument("--parallel", type=count, required=True)
    parser.add_argument("--only", type=counts, required=True)
    parser.add_argument("--kind", type=kinds, required=True)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("faults").add_argument("count", type=count, nargs="?", default=110)
    parts.add_parser("healthy").add_argument("duration", type=duration, nargs="?", default=3600)
    return parser.parse_args()


def main() -> None:
    given = parse()
    if given.part == "healthy":
        figures = healthy.run(given.tactus, given.out / "healthy", given.seed, given.duration)
    else:
        numbers = sorted(set(given.only)) or range(1, given.count + 1)
        drawn = [catalogue.draw(number, given.seed) for number in numbers]
        chosen = [fault for fault in drawn if not given.kind or fault.kind in given.kind]
        if not chosen:
            sys.exit("none of those faults is of that kind")
        figures = faults.run(given.tactus, given.out, chosen, given.parallel)
    json.dump(figures, sys.stdout)


try:
    main()
except RehearsalError as error:
    sys.exit(str(error))
except KeyboardInterrupt:
    sys.exit(130)
