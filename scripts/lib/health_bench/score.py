"""Sets the healths that `status` gave beside the truth. scripts/bench/health states the rules."""

from __future__ import annotations

from dataclasses import dataclass

from .catalogue import LEAF_OF, SPINE, Fault
from .rehearsal import Json

REPORTED_WITHIN_S = 10
RIGHT_WITHIN_S = 20

BLAMELESS = ("idle", "neighbour", "pacing")
STRAGGLERS = ("late_rank", "slow_nic", "slow_link")


@dataclass(frozen=True)
class Sighting:
    time_s: float  # from just before the fault until the answer had come; below 0 before it
    health: Json | None  # None while the job is not listed


@dataclass(frozen=True)
class Score:
    reported_s: float | None
    right_s: float | None
    accused: list[int]  # innocent ranks
    has_false_alarm: bool  # before the fault

    @property
    def is_reported(self) -> bool:
        return self.reported_s is not None and self.reported_s <= REPORTED_WITHIN_S

    @property
    def is_right(self) -> bool:
        return self.right_s is not None and self.right_s <= RIGHT_WITHIN_S


def state_of(cause: str) -> str:
    if cause in BLAMELESS:
        return "ok"
    return "straggler" if cause in STRAGGLERS else "stalled"


def is_alarm(health: Json | None) -> bool:
    return health is not None and health["state"] != "ok"


def is_report(fault: Fault, health: Json | None) -> bool:
    if fault.cause in BLAMELESS:
        return health is not None and health["cause"] is not None
    return is_alarm(health)


def names_cable(fault: Fault, cable: str, health: Json) -> bool:
    """All that crosses one leaf's uplink crosses the other's, so both may be named."""
    ends = [(each["from"]["host"], each["to"]["host"]) for each in health["connections"]]
    if not ends or any({LEAF_OF.get(a), LEAF_OF.get(b)} != {*LEAF_OF.values()} for a, b in ends):
        return False
    links = [set(link.split(":")) for link in health["links"]]
    if not fault.has_fabric:
        return not links
    return set(cable.split(":")) in links and all(SPINE in link for link in links)


def is_right(fault: Fault, health: Json | None) -> bool:
    if health is None or (health["state"], health["cause"]) != (state_of(fault.cause), fault.cause):
        return False
    named = sorted((each["rank"], each["host"]) for each in health["ranks"])
    culprit = fault.culprit
    return (
        named == [(rank, fault.host_of(rank)) for rank in culprit.ranks]
        and health["more_ranks"] == 0
        and all(each["pid"] and each["gpu"] for each in health["ranks"])
        and (culprit.cable is None or names_cable(fault, culprit.cable, health))
    )


def judge(fault: Fault, sightings: list[Sighting]) -> Score:
    after = [each for each in sightings if each.time_s >= 0]
    named = {rank["rank"] for each in after if each.health for rank in each.health["ranks"]}
    accused = sorted(named - set(fault.culprit.ranks))
    if any(is_alarm(each.health) for each in sightings if each.time_s < 0):
        return Score(None, None, accused, has_false_alarm=True)

    reported_s = next((each.time_s for each in after if is_report(fault, each.health)), None)
    right_s = None
    for each in reversed(after):
        if accused or not is_right(fault, each.health):
            break
        right_s = each.time_s
    return Score(reported_s, right_s, accused, has_false_alarm=False)
