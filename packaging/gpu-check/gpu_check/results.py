"""What a round measured. All of it goes into report.json."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .messages import Progress
from .plan import Phase, Round


@dataclass
class PhaseResult:
    ranks: list[Progress]
    # The job in `tactus status --json` afterwards, or empty if the scheduler did not list it.
    job: dict[str, Any]


@dataclass
class TenantResult:
    name: str
    graphed: bool
    phases: dict[Phase, PhaseResult] = field(default_factory=dict)
    # As NCCL's log names it.
    network: str | None = None
    # Each reason that the scheduler gave while the tenants shared the link.
    not_paced_because: list[str] = field(default_factory=list)
    # And their codes.
    bypasses: list[str] = field(default_factory=list)
    failed_phase: Phase | None = None
    error: str | None = None
    log_excerpt: list[str] = field(default_factory=list)

    def rise(self, phase: Phase, key: str) -> float:
        """How much a figure of the job's status rose in a phase that the tenant finished."""
        jobs = [{}, *(result.job for result in self.phases.values())]
        index = list(self.phases).index(phase)
        return float(jobs[index + 1].get(key, 0) - jobs[index].get(key, 0))

    def step_s(self, phase: Phase) -> float:
        steps_s = self.phases[phase].ranks[0].steps_s
        return sum(steps_s) / len(steps_s)

    def host_rate_bps(self, phase: Phase) -> float:
        ranks = self.phases[phase].ranks
        return 8 * self.rise(phase, "sent_bytes") / sum(sum(rank.steps_s) for rank in ranks)


@dataclass
class RoundResult:
    round: Round
    tenants: list[TenantResult]
    daemon_deaths: list[str] = field(default_factory=list)
    # `tactus status --json` at the end.
    status: dict[str, Any] = field(default_factory=dict)
