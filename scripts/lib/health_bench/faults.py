"""Injects each fault into a cluster of its own, and keeps what was seen."""

from __future__ import annotations

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from . import rehearsal, score
from .catalogue import Fault
from .rehearsal import Iterations, Json, Rehearsal, RehearsalError, ticks
from .score import Sighting

POLL_S = 0.5

# The iterations under way at the start, and at the fault, count on neither side.
SETTLE_S = 2

# A fault that slows its job by less has not done what it says.
MIN_COST = 0.05


def watch(cluster: Rehearsal, duration_s: float, fault_time: float) -> list[Sighting]:
    sightings = []
    for _ in ticks(duration_s, POLL_S):
        jobs = cluster.status()["jobs"]
        health = jobs[0]["health"] if jobs else None
        sightings.append(Sighting(round(time.monotonic() - fault_time, 2), health))
    return sightings


def watch_and_time(cluster: Rehearsal, duration_s: float) -> tuple[list[Sighting], Iterations]:
    """The sightings' times count from the call."""
    start = time.monotonic()
    sightings = watch(cluster, SETTLE_S, start)
    cluster.iterations(1)
    sightings += watch(cluster, start + duration_s - time.monotonic(), start)
    (iterations,) = cluster.iterations(1).values()
    return sightings, iterations


def inject(cluster: Rehearsal, instruction: str) -> float:
    """Returns how long that took, which counts as part of Tactus's delay."""
    start = time.monotonic()
    if instruction.startswith("ctl "):
        cluster.ask(*instruction.split())
    else:
        cluster.instruct(instruction)
    return time.monotonic() - start


def shift(sightings: list[Sighting], by_s: float) -> list[Sighting]:
    return [Sighting(round(each.time_s + by_s, 2), each.health) for each in sightings]


def has_worked(fault: Fault, cost: float | None) -> bool:
    if cost is None:
        return False
    stops = fault.cause == "idle" or score.state_of(fault.cause) == "stalled"
    return cost == 1 if stops else MIN_COST <= cost < 1


def true_cost(before: Iterations, after: Iterations) -> float | None:
    """The part of its time that the job has lost."""
    if before.mean_ms is None:
        return None
    return 1 if after.mean_ms is None else round(1 - before.mean_ms / after.mean_ms, 4)


def measure(tactus: Path, folder: Path, fault: Fault) -> Json:
    with rehearsal.start(tactus, fault.arguments(), folder) as cluster:
        early, before = watch_and_time(cluster, fault.warm_up_s)
        injecting_s = inject(cluster, fault.culprit.instruction)
        late, after = watch_and_time(cluster, score.RIGHT_WITHIN_S - injecting_s - POLL_S / 2)
    sightings = shift(early, -early[-1].time_s - 0.01) + shift(late, injecting_s)
    with (folder / "healths").open("w") as file:
        file.writelines(f"{json.dumps(asdict(each))}\n" for each in sightings)

    judged = score.judge(fault, sightings)
    cost = true_cost(before, after)
    return {
        **asdict(judged),
        "is_reported": judged.is_reported,
        "is_right": judged.is_right,
        "before": asdict(before),
        "after": asdict(after),
        "true_cost": cost,
        "has_worked": has_worked(fault, cost),
        "last_health": sightings[-1].health,
    }


def try_fault(tactus: Path, out: Path, fault: Fault) -> Json:
    folder = out / f"fault-{fault.number}"
    result: Json = {
        "number": fault.number,
        "kind": fault.kind,
        "job": fault.job.name,
        "mode": fault.mode,
        "has_fabric": fault.has_fabric,
        "command": " ".join(["tactus", "testbed", *fault.arguments()]),
        "warm_up_s": fault.warm_up_s,
        "cause": fault.cause,
        **asdict(fault.culprit),
    }
    try:
        result.update(measure(tactus, folder, fault))
        outcome = "right" if result["is_right"] else "missed"
    except RehearsalError as error:
        outcome = result["error"] = str(error)
    (folder / "result.json").write_text(json.dumps(result, indent=2) + "\n")
    sys.stderr.write(f"fault {fault.number}, {fault.culprit.instruction}: {outcome}\n")
    return result


def run(tactus: Path, out: Path, faults: list[Fault], parallel: int) -> Json:
    # Starting NCCL takes most of a cluster's processor time, so the clusters start in turn.
    spacing_s = (faults[0].warm_up_s + score.RIGHT_WITHIN_S) / parallel
    start = time.monotonic()

    def try_in_turn(place: int) -> Json:
        if place < parallel:
            time.sleep(max(0, start + place * spacing_s - time.monotonic()))
        return try_fault(tactus, out, faults[place])

    with ThreadPoolExecutor(parallel) as pool:
        results = list(pool.map(try_in_turn, range(len(faults))))
    return {"faults": results, "elapsed_s": time.monotonic() - start}
