"""The faults: how each is drawn from its number, and what Tactus must say of it."""

from __future__ import annotations

import random
from dataclasses import dataclass

# What the scenarios in traces/health have in common.
HOSTS = ("h0", "h1", "h3", "h4")
LEAF_OF = {"h0": "leaf0", "h1": "leaf0", "h3": "leaf1", "h4": "leaf1"}
SPARE_BESIDE = {"h0": "h2", "h1": "h2", "h3": "h5", "h4": "h5"}
SPINE = "spine0"
LINK_MBPS = 200

MODES = ("observe", "shadow", "active")


@dataclass(frozen=True)
class Job:
    name: str
    gpus_per_host: int
    # On each leaf: so many percent more compute on one rank cost the job a tenth of its time. It is
    # most where the others' sends queue meanwhile. The benchmark prints what it really cost.
    tenth_percent: tuple[int, int]


JOBS = (
    Job("data", 1, (17, 17)),
    Job("sharded", 1, (17, 17)),
    Job("pipeline", 2, (72, 40)),
    Job("expert", 1, (29, 29)),
)

# Each kind, and the cause that is right for it.
KINDS = {
    "not-launched": "not_launched",
    "wrong-kind": "mismatch",
    "wrong-size": "mismatch",
    "stopped": "stopped",
    "killed": "gone",
    "dead-link": "dead_link",
    "dead-nic": "dead_nic",
    "idle": "idle",
    "late-10%": "late_rank",
    "late-more": "late_rank",
    "slow-nic": "slow_nic",
    "slow-link": "slow_link",
    "neighbour": "neighbour",
    "limit": "pacing",
}

RANK_VERBS = {
    "not-launched": "hang",
    "wrong-kind": "wrong-kind",
    "wrong-size": "wrong-size",
    "stopped": "stop",
    "killed": "kill",
}

# Tactus needs about ten seconds of a job for its baselines. The spread varies the fault's phase.
WARM_UP_S = (12, 14)


@dataclass(frozen=True)
class Culprit:
    instruction: str  # typed to the testbed, unless it begins with "ctl"
    ranks: tuple[int, ...] = ()
    cable: str | None = None


@dataclass(frozen=True)
class Fault:
    number: int
    seed: int  # of the testbed
    kind: str
    job: Job
    mode: str
    has_fabric: bool
    warm_up_s: float
    culprit: Culprit

    @property
    def cause(self) -> str:
        return KINDS[self.kind]

    def host_of(self, rank: int) -> str:
        return HOSTS[rank // self.job.gpus_per_host]

    def arguments(self) -> list[str]:
        """Of `tactus testbed`."""
        words = [f"traces/health/{self.job.name}.yaml", "--keep", "--ranks", "nccl"]
        words += ["--seed", str(self.seed), "--mode", self.mode]
        return words if self.has_fabric else [*words, "--fabric", "none"]


def draw_culprit(kind: str, job: Job, has_fabric: bool, luck: random.Random) -> Culprit:
    rank = luck.randrange(len(HOSTS) * job.gpus_per_host)
    place = rank // job.gpus_per_host
    host = HOSTS[place]
    host_ranks = tuple(range(place * job.gpus_per_host, (place + 1) * job.gpus_per_host))
    uplink = f"{LEAF_OF[host]}:{SPINE}"
    tenth_percent = job.tenth_percent[2 * place // len(HOSTS)]
    more_percent = round(tenth_percent * luck.uniform(1.5, 6))
    left_percent = luck.randint(15, 40)
    spare = SPARE_BESIDE[host]
    far_spare = next(other for other in SPARE_BESIDE.values() if other != spare)
    # With no fabric there are no switch counters, and only a host's own NIC shows a neighbour.
    flow = f"{spare} {far_spare}" if has_fabric else f"{host} {spare}"

    if kind in RANK_VERBS:
        return Culprit(f"{RANK_VERBS[kind]} {job.name} {rank}", (rank,))
    return {
        "dead-link": Culprit(f"cut {uplink}", cable=uplink),
        "dead-nic": Culprit(f"cut {host}", host_ranks),
        "idle": Culprit(f"pause {job.name} 60s"),
        "late-10%": Culprit(f"slow {job.name} {rank} {tenth_percent}%", (rank,)),
        "late-more": Culprit(f"slow {job.name} {rank} {more_percent}%", (rank,)),
        "slow-nic": Culprit(f"link {host} {left_percent}%", host_ranks),
        "slow-link": Culprit(f"link {uplink} {left_percent}%", cable=uplink),
        "neighbour": Culprit(f"traffic {flow} {LINK_MBPS * luck.randint(75, 85) // 100}Mbps"),
        "limit": Culprit(f"ctl limit {job.name} {LINK_MBPS * luck.randint(10, 25) // 100}Mbps"),
    }[kind]


def draw(number: int, seed: int) -> Fault:
    """Eight rounds of the kinds give each one every job, with a fabric file and without."""
    luck = random.Random(f"{seed} {number}")
    round_number, place = divmod(number - 1, len(KINDS))
    kind = list(KINDS)[place]
    job = JOBS[(round_number + place) % len(JOBS)]
    has_fabric = (round_number + round_number // len(JOBS) + place // len(JOBS)) % 2 == 0
    # A limit applies only in active mode.
    mode = "active" if kind == "limit" else MODES[(round_number + place) % len(MODES)]
    culprit = draw_culprit(kind, job, has_fabric, luck)
    warm_up_s = round(luck.uniform(*WARM_UP_S), 3)
    return Fault(number, luck.randrange(1, 10**6), kind, job, mode, has_fabric, warm_up_s, culprit)
