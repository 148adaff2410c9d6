"""Runs healthy jobs, pauses each now and then, and counts the alarms."""

from __future__ import annotations

import json
import random
import re
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from . import rehearsal
from .rehearsal import Json, Rehearsal, ticks
from .score import is_alarm

SCENARIO = "traces/health/healthy.yaml"
LASTING_JOBS = ("data", "sharded", "pipeline", "expert")
JOBS = (*LASTING_JOBS, "short")

# A scenario gives all ranks the same compute, so the second stage is slowed from its start.
UNEVEN_STAGE = [f"slow pipeline {rank} 30%" for rank in range(4, 8)]

POLL_S = 1
PAUSE = "60s"
PAUSE_INTERVAL_S = (100, 200)  # the lasting jobs take turns
REPORT_INTERVAL_S = 300

LOGGED_ALARM = re.compile(r" is (stalled|slowed) \(")


@dataclass
class Tally:
    alarms: int = 0
    pauses: int = 0
    polls: int = 0  # in which it was listed as running
    collectives: int = 0
    unknown_polls: int = 0  # in which Tactus did not know some rank
    state: str = "ok"
    cause: str | None = None

    def note(self, job: Json) -> bool:
        """Returns whether its health has changed."""
        health = job["health"]
        has_changed = (health["state"], health["cause"]) != (self.state, self.cause)
        self.alarms += is_alarm(health) and self.state == "ok"
        self.polls += not job["ended"]
        self.unknown_polls += health["unknown_ranks"] > 0
        self.collectives = job["collectives"]
        self.state, self.cause = health["state"], health["cause"]
        return has_changed


def watch(cluster: Rehearsal, folder: Path, seed: int, duration_s: float) -> dict[str, Tally]:
    luck = random.Random(seed)
    tallies = {name: Tally() for name in JOBS}
    start = time.monotonic()
    pause_s = luck.uniform(*PAUSE_INTERVAL_S) / 2
    report_s = REPORT_INTERVAL_S
    with (folder / "healths").open("w", buffering=1) as changes:
        for _ in ticks(duration_s, POLL_S):
            time_s = round(time.monotonic() - start, 1)
            for job in cluster.status()["jobs"]:
                # A job's checkpoints are listed as a job of their own.
                if tallies.setdefault(job["name"], Tally()).note(job):
                    change = {"time_s": time_s, "job": job["name"], "health": job["health"]}
                    print(json.dumps(change), file=changes)
            if time_s >= pause_s:
                name = min(LASTING_JOBS, key=lambda name: tallies[name].pauses)
                cluster.instruct(f"pause {name} {PAUSE}")
                tallies[name].pauses += 1
                pause_s += luck.uniform(*PAUSE_INTERVAL_S)
            if time_s >= report_s:
                alarms = sum(tally.alarms for tally in tallies.values())
                print(f"{time_s / 60:.0f} min: {alarms} alarms", file=sys.stderr)
                report_s += REPORT_INTERVAL_S
    return tallies


def run(tactus: Path, folder: Path, seed: int, duration_s: float) -> Json:
    arguments = [SCENARIO, "--keep", "--ranks", "nccl", "--seed", str(seed)]
    with rehearsal.start(tactus, arguments, folder) as cluster:
        for instruction in UNEVEN_STAGE:
            cluster.instruct(instruction)
        tallies = watch(cluster, folder, seed, duration_s)
        iterations = cluster.iterations(len(JOBS))
        suspects = cluster.status()["suspects"]
        # What the scheduler says of ranks that the cluster's end kills is no false alarm.
        log = cluster.log.read_text().splitlines()
    return {
        "duration_s": duration_s,
        "jobs": [
            {"name": name, **asdict(tallies[name]), "iterations": asdict(iterations[name])}
            for name in JOBS
        ],
        "alarms": sum(tally.alarms for tally in tallies.values()),
        "logged_alarms": [line for line in log if LOGGED_ALARM.search(line)],
        "failures": [line for line in log if line.startswith("tactus: ")],
        "suspects": suspects,
    }
